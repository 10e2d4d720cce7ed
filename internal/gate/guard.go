package gate

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
)

// Guard makes the hooks and the marker of one workload, and remembers what they saw in this update.
type Guard struct {
	ctx  *pulumi.Context
	name string

	writes sync.Map // objectKey to *Write
	// markerDue says that the engine has called the marker's hook, or in a preview that it will.
	markerDue, failed atomic.Bool
	// lastPassed is the marker's input from before this update.
	lastPassed atomic.Value
}

// NewGuard returns the guard of the workload with that Pulumi name.
func NewGuard(ctx *pulumi.Context, name string) *Guard { return &Guard{ctx: ctx, name: name} }

// Marker is a resource that is up to date only once its wait has passed. A failed wait leaves it
// stale, so the next update waits again, and the engine holds back whatever depends on it.
type Marker struct {
	*pulumi.Stash
	// Ready resolves once the wait has passed.
	Ready pulumi.BoolOutput
}

// Mark describes a marker.
type Mark struct {
	// Identity names the release. The marker is stale whenever it is new.
	Identity pulumi.StringInput
	// Workload is what Identity comes from, if the guard watches it.
	Workload *Write
	// Wait, if set, must pass before a stale marker is written.
	Wait func() error
	// Finish, if set, runs once the engine is done with the marker, and before it deletes anything.
	// leftOut says that the marker is still stale, as after an update with --target.
	Finish func(leftOut bool) error
}

// Mark registers the marker.
func (g *Guard) Mark(mark Mark, opts ...pulumi.ResourceOption) (Marker, error) {
	hook, err := g.hook("wait for", true, func(args *pulumi.ResourceHookArgs) error {
		g.markerDue.Store(true)
		g.lastPassed.Store(text(args.OldInputs, "input"))
		if mark.Wait == nil || g.ctx.DryRun() {
			return nil
		}
		return mark.Wait()
	})
	if err != nil {
		return Marker{}, err
	}
	identity := pulumi.Unsecret(mark.Workload.UnlessPlanned(g.ctx, mark.Identity.ToStringOutput())).(pulumi.StringOutput)
	opts = append(slices.Clip(opts), pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: hook, BeforeUpdate: hook}))
	stash, err := pulumi.NewStash(g.ctx, g.name, &pulumi.StashArgs{Input: identity}, opts...)
	if err != nil {
		return Marker{}, err
	}
	stash.URN().ApplyT(func(pulumi.URN) (bool, error) {
		if err := g.conclude(mark, identity, stash); err != nil {
			return false, leaf.FailProgram(g.ctx, stash, err)
		}
		return true, nil
	})
	var passed pulumi.Output = stash.Input
	if g.ctx.DryRun() {
		passed = stash.URN() // The input is unknown for a new release, and what uses Ready must not look changed.
	}
	return Marker{stash, passed.ApplyT(func(any) bool { return true }).(pulumi.BoolOutput)}, nil
}

// MarkerDue reports whether this update writes the marker.
func (g *Guard) MarkerDue() bool { return g.markerDue.Load() }

// LastPassed is, during the wait, the identity of the last release that passed.
func (g *Guard) LastPassed() string {
	identity, _ := g.lastPassed.Load().(string)
	return identity
}

// conclude runs once the engine has answered for the marker, and returns the program's own error.
func (g *Guard) conclude(mark Mark, identity pulumi.StringOutput, stash *pulumi.Stash) error {
	if g.failed.Load() || !g.ctx.DryRun() && g.anyWriteFailed() {
		// With --continue-on-error the engine would go on to delete what the old pods still use.
		return fmt.Errorf("%q failed, so this update deletes nothing", g.name)
	}
	leftOut := false
	switch {
	case g.MarkerDue() || g.ctx.RunningWithMocks():
	case mark.Workload.Planned() && mark.Wait != nil && !g.ctx.DryRun():
		// --target left the marker out, and the provider's wait is off.
		if err := mark.Wait(); err != nil {
			return err
		}
	case !mark.Workload.Planned():
		var wanted, stored string
		err := errors.Join(leaf.Await(g.ctx.Context(), identity, &wanted), leaf.Await(g.ctx.Context(), stash.Input, &stored))
		leftOut = err != nil || wanted != stored
	}
	if mark.Finish == nil || g.ctx.RunningWithMocks() {
		return nil
	}
	return mark.Finish(leftOut)
}

// hook registers run. The engine shows its name with its error.
func (g *Guard) hook(purpose string, inPreviews bool, run pulumi.ResourceHookFunction) ([]*pulumi.ResourceHook, error) {
	return leaf.Hook(g.ctx, purpose+" "+g.name, inPreviews, func(args *pulumi.ResourceHookArgs) error {
		err := run(args)
		if err != nil {
			g.failed.Store(true)
		}
		return err
	})
}
