package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// writeTime bounds the wait for a write that is on its way. An older Pulumi does not say so if the provider refuses one.
const writeTime = 15 * time.Second

// ErrStopped ends the work of a member because another has failed.
var ErrStopped = errors.New("stopped, because another member of its group has failed")

// Member is a release that can be taken back.
type Member interface {
	Recall(context.Context, session.Session) error
}

// Group makes one release of several. Pulumi waits for the hooks that are running when one fails, and for nothing else.
// So the last of the members' hooks to return is the one that takes the group back, and that has it reported.
type Group struct {
	// Rollback makes it all or nothing.
	Rollback bool
	// Members returns them stage by stage. Writing reports whether the program is writing an object of one.
	Members func() [][]Member
	Writing func() bool
	// Report is called once a failed release is over, with what kept it from going back.
	Report func(error)

	mutex   sync.Mutex
	running map[*context.CancelFunc]bool
	// failed says that work has, and blamed that this was neither an interrupt nor the infrastructure.
	failed, blamed, over bool
}

// Do runs work that may take long, and is for one member. The group may be nil. ended hears of its error before any report.
func (g *Group) Do(ctx context.Context, s session.Session, work func(context.Context) error, ended func(error)) error {
	if g == nil {
		err := work(ctx)
		ended(err)
		return err
	}
	own, stop := context.WithCancelCause(context.WithValue(ctx, unstoppedKey{}, ctx))
	cancel := context.CancelFunc(func() { stop(ErrStopped) })
	defer cancel()
	if !g.enter(&cancel) {
		return ErrStopped
	}
	err := work(own)
	if err != nil && own.Err() != nil && ctx.Err() == nil && !isEvidence(err) {
		err = ErrStopped
	}
	ended(err)
	last, goesBack := g.leave(&cancel, err != nil, ctx.Err() == nil && !cluster.IsInfrastructure(err))
	if goesBack && err == nil {
		err = ErrStopped // Nothing more may be written.
		ended(err)
	}
	if last && goesBack {
		g.Report(g.recall(ctx, s))
	} else if last {
		g.Report(nil)
	}
	return err
}

type unstoppedKey struct{}

// unstoppable returns a context that only an interrupt ends. A member that is going back must not be stopped by its group.
func unstoppable(ctx context.Context) context.Context {
	if outer, ok := ctx.Value(unstoppedKey{}).(context.Context); ok {
		return outer
	}
	return ctx
}

func (g *Group) enter(cancel *context.CancelFunc) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.Rollback && g.blamed {
		return false
	} else if g.running == nil {
		g.running = map[*context.CancelFunc]bool{}
	}
	g.running[cancel] = true
	return true
}

// leave reports whether the caller is the last to leave a group that has failed, and whether that goes back.
func (g *Group) leave(cancel *context.CancelFunc, failed, blamed bool) (last, goesBack bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.running, cancel)
	g.failed, g.blamed = g.failed || failed, g.blamed || failed && blamed
	if goesBack = g.Rollback && g.blamed; goesBack {
		for stop := range g.running {
			(*stop)()
		}
	}
	// Under --continue-on-error, a member can still be blamed after the report of some other trouble.
	last = g.failed && len(g.running) == 0 && (!g.over || goesBack)
	g.over = g.over || last
	return last, goesBack
}

func (g *Group) recall(ctx context.Context, s session.Session) error {
	// A write that lands after the rollback would undo it.
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, writeTime, true, func(context.Context) (bool, error) {
		return !g.Writing(), nil
	})
	return Backward(ctx, g.Members(), func(member Member) error { return member.Recall(cluster.WithPatience(ctx, outage), s) })
}

// Backward takes back the members of the last stage side by side, and then those of the one before. It goes on after an
// error, since a member that cannot go back is no reason to leave the others as they are.
func Backward[M any](ctx context.Context, stages [][]M, takeBack func(M) error) (all error) {
	for _, stage := range slices.Backward(stages) {
		if ctx.Err() != nil {
			return errors.Join(all, fmt.Errorf("the rollback was interrupted: %w", ctx.Err()))
		}
		errs := make([]error, len(stage))
		var going sync.WaitGroup
		for i, member := range stage {
			going.Go(func() { errs[i] = takeBack(member) })
		}
		going.Wait()
		all = errors.Join(all, errors.Join(errs...))
	}
	return all
}
