package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/feed"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/redact"
)

const warningEvents = "type=Warning"

// subject is the object that a wait is about.
type subject struct {
	kind, namespace, name string
	// resource is how kubectl knows the kind.
	resource string
	uid      types.UID
}

// wait is one call of Wait or WaitForCondition.
type wait struct {
	*session
	subject subject
	opts    Options
	began   time.Time
	// kindGrace is how long the cluster may take to serve the subject's kind.
	kindGrace time.Duration
	// masker hides the values that the caller gave.
	masker *redact.Masker

	changed    chan struct{}
	opened     []*feed.View
	eventViews []*feed.View

	last assessment
	// trouble is the API failure that is being ridden out, if any.
	trouble  error
	progress string
}

// decider assesses the objects of all the views that a wait follows.
type decider func(ctx context.Context, objects []metav1.Object) (assessment, error)

// run gives work a wait and a deadline, and turns its outcome into a report.
func (w *Waiter) run(ctx context.Context, about subject, opts Options, timeout time.Duration, work func(context.Context, *wait) error) error {
	s, err := w.acquire()
	if err != nil {
		return err
	}
	defer w.release()
	current := &wait{
		session: s, subject: about, opts: opts, began: time.Now(),
		masker: redact.New(givenValues(opts)), changed: make(chan struct{}, 1),
	}
	defer func() {
		for _, view := range current.opened {
			view.Close()
		}
	}()

	bounded := ctx
	if timeout != forever {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	switch err := work(bounded, current); {
	case err == nil && current.last.ready:
		return nil
	case err == nil:
		return current.reportFailure(ctx)
	case bounded.Err() != nil && errors.Is(err, bounded.Err()):
		return current.reportInterruption(ctx, err)
	default:
		return current.reportAPIError(err)
	}
}

// follow assesses the views on every change, until w.last is a verdict. The
// watches only say when to look: a verdict stands once fresh reads confirm it,
// so a watch that lags or hangs cannot give a wrong one.
func (w *wait) follow(ctx context.Context, views []*feed.View, decide decider) error {
	for confirming := false; ; {
		var fresh bool
		err := w.retry(ctx, func() error {
			objects, all, err := gather(ctx, views, confirming)
			if err != nil {
				return err
			}
			a, err := decide(ctx, objects)
			if err == nil {
				w.last, fresh = a, all
			}
			return err
		})
		if err != nil {
			return err
		}
		if confirming = w.last.ready || w.last.failed; confirming {
			if fresh {
				return nil
			}
			continue
		}

		for _, view := range views {
			if err := view.Err(); w.hopeless(err) {
				return err
			} else if err != nil {
				w.trouble = err
			}
		}
		w.showProgress()
		if err := w.sleep(ctx); err != nil {
			return err
		}
	}
}

// gather returns the views' objects, and whether all were just read from the
// server. It reads the stale views, or all of them when asked to.
func gather(ctx context.Context, views []*feed.View, readAll bool) (objects []metav1.Object, fresh bool, err error) {
	lists := make([][]metav1.Object, len(views))
	errs := make([]error, len(views))
	fresh = true
	var reads sync.WaitGroup
	for i, view := range views {
		if readAll || view.Stale() {
			reads.Go(func() { lists[i], errs[i] = view.Read(ctx) })
		} else {
			lists[i], fresh = view.Objects(), false
		}
	}
	reads.Wait()
	if i := slices.IndexFunc(errs, api.Permanent); i >= 0 {
		return nil, false, errs[i]
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, false, errs[i]
	}
	return slices.Concat(lists...), fresh, nil
}

// retry repeats attempt until it succeeds or cannot.
func (w *wait) retry(ctx context.Context, attempt func() error) error {
	var backoff api.Backoff
	for {
		err := attempt()
		switch {
		case err == nil:
			w.trouble = nil
			return nil
		case ctx.Err() != nil:
			if w.trouble == nil {
				w.trouble = errors.New("a request to the API server was still unanswered")
			}
			return ctx.Err()
		case w.hopeless(err):
			return err
		}
		w.trouble = err
		w.showProgress()
		if !backoff.Sleep(ctx, err) {
			return ctx.Err()
		}
	}
}

// hopeless says whether trying again is pointless. An unknown kind may be a new
// one: each API server serves it a moment after its definition is Established.
func (w *wait) hopeless(err error) bool {
	if errors.Is(err, errNoKind) || api.Code(err) == http.StatusNotFound {
		return time.Since(w.began) >= w.kindGrace
	}
	return api.Permanent(err)
}

func (w *wait) sleep(ctx context.Context) error {
	var recheck <-chan time.Time
	if !w.last.recheck.IsZero() {
		recheck = time.After(w.last.recheck.Sub(w.client.Now()))
	}
	select {
	case <-w.changed:
	case <-recheck:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// showProgress leaves out what containers wrote, since their Secrets are read
// only for the report.
func (w *wait) showProgress() {
	if w.opts.OnProgress == nil {
		return
	}
	line := w.last.status
	if w.trouble != nil {
		line = "retrying: " + w.masker.Line(w.trouble.Error(), maxHint)
	} else if len(w.last.findings) > 0 {
		line += w.describe(w.last.findings[0])
	}
	if line != w.progress {
		w.progress = line
		w.opts.OnProgress(line)
	}
}

func (w *wait) describe(f finding) string {
	if f.Reason == ReasonProbeFailing && f.hint == "" {
		// No probe has failed yet.
		return ""
	}
	text := "; " + string(f.Reason)
	if f.Container != "" {
		text += " in " + f.Container
	}
	if f.hint != "" {
		text += fmt.Sprintf(" (%s)", w.masker.Line(f.hint, maxHint))
	}
	return text
}
