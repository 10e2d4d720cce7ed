package engine

import (
	"context"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Pulumi takes resources in the order in which they come, and writes the whole state around each step. Left alone it would
// create all workloads first, and take every other step when the state is at its largest. So new workloads take turns, and
// the first services are finished before the last have begun.

const (
	// longestTurn keeps the line moving. A workload may wait for one behind it, as when a later transform adds that dependency.
	longestTurn = 10 * time.Second
	// headStart lets the Services of the last workloads reach the engine ahead of the markers, whose pods may need them.
	headStart = time.Second
)

// turns lets as many new workloads through as the engine has workers.
type turns struct {
	mutex sync.Mutex
	// wanted counts those who have a turn, and those in the line.
	wanted int32
	line   []chan struct{}
	// rush lasts from when a line forms until all have had their turn. end is nil once its end is set.
	rush context.Context
	end  context.CancelFunc
}

// take blocks until it is the caller's turn, which lasts until pass.
func (t *turns) take(workers int32) {
	t.mutex.Lock()
	if t.wanted++; t.wanted <= workers {
		t.mutex.Unlock()
		return
	}
	turn := make(chan struct{})
	if t.line = append(t.line, turn); t.end == nil {
		t.rush, t.end = context.WithCancel(context.Background())
	}
	t.mutex.Unlock()
	<-turn
}

func (t *turns) pass() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.wanted--; len(t.line) > 0 {
		close(t.line[0])
		t.line = t.line[1:]
	} else if t.wanted == 0 && t.end != nil {
		time.AfterFunc(headStart, t.end)
		t.end = nil
	}
}

// duringRush calls work if there is a rush, with a context that ends along with that.
func (t *turns) duringRush(work func(context.Context)) {
	t.mutex.Lock()
	rush := t.rush
	t.mutex.Unlock()
	if rush != nil && rush.Err() == nil {
		work(rush)
	}
}

// takeTurn is for a workload whose own inputs and dependencies have resolved. Its turn lasts until it is written.
func (c *component) takeTurn(registered <-chan pulumi.Resource) {
	if c.ctx.DryRun() || c.ctx.Parallel() <= 0 || !c.predatesMemory() {
		return
	}
	all := outputs.PerRun[turns](c.ctx)
	all.take(c.ctx.Parallel())
	pass := sync.OnceFunc(all.pass)
	overdue := time.AfterFunc(longestTurn, pass)
	go func() {
		_ = outputs.Await(c.ctx.Context(), (<-registered).URN(), new(string)) // The update has that error already.
		overdue.Stop()
		pass()
	}()
}

// giveWay holds a marker back during a rush, until its pods are ready or have failed. Its hook would keep a worker from the
// workloads in the line, and its pods may need those. This only looks, and leaves the verdict to the gate.
func (c *component) giveWay() {
	if c.releaser == nil || c.job != nil && c.job.hasTTL {
		return // Such a Job may be gone by the time that its gate has a worker.
	}
	outputs.PerRun[turns](c.ctx).duringRush(func(rush context.Context) {
		if c.Waiter != stored.ByGate || len(c.plan.Workload.Safety.Calls()) > 0 {
			<-rush.Done() // A check may need them too.
			return
		}
		_ = c.onCluster(func(ctx context.Context, s session.Session) error {
			applied, err := c.releaser.Applied(ctx)
			if applied == nil || s.Unreachable != nil {
				return err
			}
			quiet := c.Rollout
			quiet.OnProgress, quiet.OnLog, quiet.OnWarning = nil, nil, nil
			quiet.Timeout, quiet.ProbeGrace, quiet.UnschedulableGrace = rollout.None, 0, 0 // Time in a rush is not the release's fault.
			return s.Waiter.Wait(rush, applied.Target(), quiet)
		})
	})
}
