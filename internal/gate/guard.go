package gate

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Guard makes the hooks and the marker of one workload, and remembers what they saw in this update.
type Guard struct {
	ctx  *pulumi.Context
	name string

	written, waited, failed atomic.Bool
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

// NoteWrites returns the option that tells the guard when Pulumi has written the workload.
func (g *Guard) NoteWrites() (pulumi.ResourceOption, error) {
	hook, err := g.hook("note the write of", func(*pulumi.ResourceHookArgs) error {
		g.written.Store(true)
		return nil
	})
	return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{AfterCreate: hook, AfterUpdate: hook}), err
}

// Mark registers the marker, which calls wait whenever identity is new. wait may be nil.
func (g *Guard) Mark(identity pulumi.StringInput, wait func() error, opts ...pulumi.ResourceOption) (Marker, error) {
	if wait != nil {
		hook, err := g.hook("wait for", func(*pulumi.ResourceHookArgs) error {
			g.waited.Store(true)
			return wait()
		})
		if err != nil {
			return Marker{}, err
		}
		opts = append(slices.Clip(opts), pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: hook, BeforeUpdate: hook}))
	}
	stash, err := pulumi.NewStash(g.ctx, g.name, &pulumi.StashArgs{Input: pulumi.Unsecret(identity.ToStringOutput())}, opts...)
	if err != nil {
		return Marker{}, err
	}
	stash.URN().ApplyT(func(pulumi.URN) (bool, error) {
		verdict := g.conclude(wait)
		if verdict == nil {
			return true, nil
		}
		// The SDK ignores the error of an ApplyT, but ends the program with that of an input. It does so
		// only once everything else is done, and this one never reaches the engine.
		failing := stash.URN().ApplyT(func(pulumi.URN) (bool, error) { return false, verdict })
		return false, g.ctx.RegisterResourceOutputs(stash, pulumi.Map{"ready": failing})
	})
	return Marker{stash, stash.Input.ApplyT(func(any) bool { return true }).(pulumi.BoolOutput)}, nil
}

// conclude runs once the engine has answered for the marker, and returns the program's own error.
func (g *Guard) conclude(wait func() error) error {
	switch {
	case g.failed.Load():
		// With --continue-on-error the engine would go on to delete what the old pods still use.
		return fmt.Errorf("%q failed, so this update deletes nothing", g.name)
	case wait != nil && g.written.Load() && !g.waited.Load():
		// --target left the marker out, and the provider's wait is off.
		return wait()
	default:
		return nil
	}
}

// hookNames counts the uses of each name. The SDK drops a resource whose hook's name is taken.
var hookNames = struct {
	sync.Mutex
	uses map[string]int
}{uses: map[string]int{}}

// hook registers run. The engine shows its name with its error.
func (g *Guard) hook(purpose string, run pulumi.ResourceHookFunction) ([]*pulumi.ResourceHook, error) {
	name := purpose + " " + g.name
	hookNames.Lock()
	hookNames.uses[name]++
	if n := hookNames.uses[name]; n > 1 {
		name = fmt.Sprintf("%s #%d", name, n)
	}
	hookNames.Unlock()
	hook, err := g.ctx.RegisterResourceHook(name, func(args *pulumi.ResourceHookArgs) error {
		err := run(args)
		if err != nil {
			g.failed.Store(true)
		}
		return err
	}, nil)
	return []*pulumi.ResourceHook{hook}, err
}
