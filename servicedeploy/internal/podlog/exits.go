package podlog

import (
	"context"
	"io"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

const (
	// statusLag is the longest that a busy kubelet is expected to take to report an exit.
	statusLag = 2 * time.Minute
	// minFollow is the least time to follow a log, unless the container's whole probation is shorter.
	minFollow = 5 * time.Second
	// maxFollowed is how many of the newest containers are checked.
	maxFollowed = 10
)

// ExitCheck makes sure that containers which must stay up really are running. A busy kubelet can report a container
// as ready for many seconds after it has exited. A followed log ends at the exit itself, so the check follows logs.
type ExitCheck struct {
	conn    *cluster.Connection
	changed chan<- struct{}
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	passed  map[verdict.RunKey]*atomic.Bool
}

// NewExitCheck returns a check that signals changed whenever a container passes it.
func (r *Reader) NewExitCheck(ctx context.Context, changed chan<- struct{}) *ExitCheck {
	ctx, stop := context.WithCancel(ctx)
	return &ExitCheck{conn: r.conn, changed: changed, ctx: ctx, stop: stop, passed: map[verdict.RunKey]*atomic.Bool{}}
}

func (e *ExitCheck) Close() {
	e.stop()
	e.running.Wait()
}

// Passed starts to check each recent probation, and says whether all have passed.
func (e *ExitCheck) Passed(probations []verdict.Probation, now time.Time) bool {
	all := true
	for _, p := range probations[max(len(probations)-maxFollowed, 0):] {
		passed := e.passed[p.RunKey()]
		if passed == nil {
			if now.Sub(p.Until) > statusLag {
				continue
			}
			passed = new(atomic.Bool)
			e.passed[p.RunKey()] = passed
			e.running.Go(func() { e.check(p, passed) })
		}
		all = all && passed.Load()
	}
	return all
}

func (e *ExitCheck) check(p verdict.Probation, passed *atomic.Bool) {
	if e.logEnds(p) {
		// If the status never confirms the exit, the log ended for another reason.
		select {
		case <-time.After(statusLag):
		case <-e.ctx.Done():
		}
	}
	passed.Store(e.ctx.Err() == nil)
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

// logEnds says whether the container's log ends before its probation does. A log
// that cannot be read is no evidence, which leaves the status to decide.
func (e *ExitCheck) logEnds(p verdict.Probation) bool {
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()

	body, err := e.conn.Open(ctx, logRequest(p.Pod, p.Spec.Name, url.Values{"follow": {"true"}, "tailLines": {"0"}}))
	if err != nil {
		return false
	}
	defer func() { _ = body.Close() }()
	// The container may have restarted since the status, so follow it even if its probation seems over.
	whole := p.Until.Sub(p.Started(verdict.LatestRun))
	timer := time.AfterFunc(max(p.Until.Sub(e.conn.Now()), min(whole, minFollow)), cancel)
	defer timer.Stop()
	_, err = io.Copy(io.Discard, body)
	return err == nil && ctx.Err() == nil
}
