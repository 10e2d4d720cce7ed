package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
)

// earlyGate judges a safe release whose marker may never come. After a failure the engine starts no more
// steps, and a Deployment that it has written already would go without its checks and its rollback.
type earlyGate struct {
	// registered is closed once the program has handed all of the component to Pulumi.
	registered chan struct{}

	mutex sync.Mutex
	// due is set from the Deployment's write until either gate begins.
	due     func() error
	verdict error
}

// earlyGates are those of one program. Each leaves once its marker is done, since it refers to the program.
type earlyGates struct {
	failed atomic.Bool
	open   sync.Map
}

// judgeTheRest runs every early gate that is due. The caller is a step, which the engine waits for.
func judgeTheRest(ctx *pulumi.Context) {
	gates := outputs.PerRun[earlyGates](ctx)
	gates.failed.Store(true)
	var running sync.WaitGroup
	for gate := range gates.open.Range {
		running.Go(gate.(*earlyGate).run)
	}
	running.Wait()
}

func (e *earlyGate) run() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if due := e.due; due != nil {
		e.due, e.verdict = nil, due()
	}
}

// setDue waits for a run that has begun, and returns its verdict.
func (e *earlyGate) setDue(due func() error) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.due = due
	return e.verdict
}

// hold is a step for a Service, which must not move to the ports of a release that has been rolled back.
func (e *earlyGate) hold(context.Context, release.Session, release.Write) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.verdict
}

// openEarlyGate is a step after the Deployment's write.
func (c *component) openEarlyGate(_ context.Context, _ release.Session, written release.Write) error {
	gates := outputs.PerRun[earlyGates](c.ctx)
	_ = c.early.setDue(func() error { return c.judgeEarly(written) }) // There is no verdict yet.
	if gates.open.Store(c.early, nil); gates.failed.Load() {
		c.early.run()
	}
	return nil
}

// closeEarlyGate returns its verdict, if it has run.
func (c *component) closeEarlyGate() error {
	outputs.PerRun[earlyGates](c.ctx).open.Delete(c.early)
	return c.early.setDue(nil)
}

func (c *component) judgeEarly(written release.Write) (verdict error) {
	<-c.early.registered
	// The verdict is not returned to interruptibly, which would wait for this gate.
	_ = c.interruptibly(func(ctx context.Context, s release.Session) error {
		var services []string
		if service := c.written[plan.ServiceKey]; service != nil && service.done.Load() {
			verdict = outputs.Await(ctx, c.services.ToStringArrayOutput(), &services)
		}
		if verdict == nil {
			verdict = c.safe.JudgeEarly(ctx, s, written, services)
		}
		if verdict != nil {
			s.Warn("This release failed too: " + verdict.Error())
		}
		return nil
	})
	return verdict
}
