package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/podlog"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// subject is the object that a wait is about.
type subject struct {
	kind, namespace, name string
	// resource is how kubectl knows the kind, if not simply by its name.
	resource string
	uid      types.UID
}

// wait is one call of Wait or WaitForCondition.
type wait struct {
	conn    *cluster.Connection
	output  *podlog.Reader
	subject subject
	opts    waitopts.Limits
	began   time.Time
	// timer ends the wait. Unless the caller has fixed the timeout, progress restarts it, which it last did at progressed.
	timer        *time.Timer
	fixedTimeout bool
	progressed   time.Time
	// kindGrace is how long the cluster may take to serve the subject's kind.
	kindGrace time.Duration

	changed    chan struct{}
	opened     []*cluster.View
	eventViews []*cluster.View

	last verdict.Assessment
	// retrying is the API error that is being retried, if any.
	retrying error
	// shown is the last line that OnProgress was given.
	shown string
	// warned holds the causes that OnWarning was told of, by reason.
	warned map[string][]string
}

// assessFunc turns the objects that a wait follows into an assessment.
type assessFunc func(ctx context.Context, objects []metav1.Object) (verdict.Assessment, error)

// run validates the options and calls work with a new wait. aboutErr is the error from validating the subject.
func (w *Waiter) run(ctx context.Context, about subject, aboutErr error, opts Options, work func(context.Context, *wait) error) error {
	if err := errors.Join(aboutErr, opts.Validate()); err != nil {
		return fmt.Errorf("rollout: %w", err)
	}
	c := (*cluster.Cluster)(w)
	if c.IsZero() {
		return errors.New("rollout: the Waiter has no cluster: make it with NewWaiter")
	}
	return c.Use(func(conn *cluster.Connection) error {
		return (&wait{
			conn: conn, output: podlog.NewReader(conn, opts), subject: about, fixedTimeout: opts.Timeout != 0,
			opts: opts.Limits(), began: time.Now(), changed: make(chan struct{}, 1), warned: map[string][]string{},
		}).run(ctx, work)
	})
}

// run gives work a deadline, and turns its outcome into a report.
func (w *wait) run(ctx context.Context, work func(context.Context, *wait) error) error {
	defer func() {
		for _, view := range w.opened {
			view.Close()
		}
	}()

	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	w.timer = time.AfterFunc(w.opts.Timeout, cancel)
	defer w.timer.Stop()
	switch err := work(bounded, w); {
	case err == nil && w.last.Ready:
		if w.opts.OnWarning != nil && w.last.Caveat != "" {
			w.opts.OnWarning(fmt.Sprintf("%s %s/%s is ready, but %s", w.subject.kind, w.subject.namespace, w.subject.name, w.last.Caveat))
		}
		return nil
	case err == nil:
		return w.blameDisruption(w.reportFailure(ctx))
	case bounded.Err() == nil || !errors.Is(err, bounded.Err()):
		return w.reportAPIError(err)
	case errors.Is(ctx.Err(), context.Canceled):
		return w.reportCancellation(err)
	default:
		return w.blameDisruption(w.reportTimeout(ctx))
	}
}

// blameDisruption changes the reason if time ran out only because the cluster took a pod away. That is not the release's fault.
func (w *wait) blameDisruption(report *Error) *Error {
	if (report.Reason == ReasonTimeout || report.Reason == ReasonProgressDeadline) && w.last.OnlyDisrupted() {
		report.Reason = ReasonDisrupted
	}
	return report
}

// follow assesses the views on every change, until w.last is ready or failed. It then lists the objects
// again and assesses those too, so that a watch that lags or hangs cannot give a wrong verdict. It also begins with
// lists, so that a rollout which is over needs them only once.
func (w *wait) follow(ctx context.Context, views []*cluster.View, assess assessFunc) error {
	for confirming := true; ; {
		var fresh bool
		err := w.retry(ctx, func() error {
			objects, all, err := readViews(ctx, views, confirming)
			if err != nil {
				return err
			}
			a, err := assess(ctx, objects)
			if err == nil {
				w.last, fresh = a, all
			}
			return err
		})
		if err != nil {
			return err
		}
		if !w.fixedTimeout && w.last.Progress.After(w.progressed) {
			w.progressed = w.last.Progress
			w.timer.Reset(w.progressed.Add(w.opts.Timeout).Sub(w.conn.Now()))
		}
		if confirming = w.last.Ready || w.last.Failed; confirming {
			if fresh {
				return nil
			}
			continue
		}

		for _, view := range views {
			if err := view.Err(); w.permanent(err) {
				return err
			} else if err != nil {
				w.retrying = err
			}
		}
		w.showProgress()
		w.warn(ctx)
		if err := w.sleep(ctx); err != nil {
			return err
		}
	}
}

// retry repeats attempt until it succeeds or cannot.
func (w *wait) retry(ctx context.Context, attempt func() error) error {
	var backoff cluster.Backoff
	for {
		err := attempt()
		switch {
		case err == nil:
			w.retrying = nil
			return nil
		case ctx.Err() != nil:
			if w.retrying == nil {
				w.retrying = errors.New("a request to the API server was still unanswered")
			}
			return ctx.Err()
		case w.permanent(err):
			return err
		}
		w.retrying = err
		w.showProgress()
		if !backoff.Sleep(ctx, err) {
			return ctx.Err()
		}
	}
}

// permanent says whether trying again is pointless. An unknown kind is retried for kindGrace,
// because an API server serves a new kind only a moment after its definition is Established.
func (w *wait) permanent(err error) bool {
	if errors.Is(err, errNoKind) || cluster.Code(err) == http.StatusNotFound {
		return time.Since(w.began) >= w.kindGrace
	}
	return cluster.Permanent(err)
}

func (w *wait) sleep(ctx context.Context) error {
	var recheck <-chan time.Time
	if !w.last.Recheck.IsZero() {
		recheck = time.After(w.last.Recheck.Sub(w.conn.Now()))
	}
	select {
	case <-w.changed:
	case <-recheck:
	case <-ctx.Done():
	}
	return ctx.Err()
}
