package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/provider"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// guard makes the hooks and the marker of one workload, and knows what they saw in this update.
type guard struct {
	ctx  *pulumi.Context
	name string
	// connection resolves once locateBy has been called.
	connection pulumi.AnyOutput
	resolve    func(any)
	// status is the resource that messages show beside, or nil. A message waits until that is registered.
	status pulumi.Resource

	// group is nil for a workload on its own, and in a preview. ended, if set, hears how each hook's work has ended.
	group *release.Group
	ended func(error)
	// routed, if set, is that of the markers which its marker stands for.
	routed func() time.Time

	writes []*write
	// hooks have what its hooks run, until freeHooks.
	hooks []*atomic.Pointer[pulumi.ResourceHookFunction]
	// markerDue says that the engine has called the marker's hook, or in a preview that it will.
	markerDue, failed atomic.Bool
	// lastPassed is, during the wait, the marker's input from before this update.
	lastPassed string
}

func newGuard(ctx *pulumi.Context, name string) *guard {
	later, resolve, _ := pulumi.NewOutput() //nolint:staticcheck // One from the context would hang a program that fails before locateBy.
	// The ApplyT waits for a value that is an output itself.
	connection := later.ApplyT(func(get any) any { return get.(func() any)() }).(pulumi.AnyOutput)
	return &guard{ctx: ctx, name: name, resolve: resolve, connection: connection}
}

// locateBy says whose provider leads to the cluster. It is nil if that could not be registered.
func (g *guard) locateBy(resource pulumi.Resource) {
	var found any = (*provider.Connection)(nil)
	if source, ok := resource.(provider.Source); ok {
		found = provider.Locate(g.ctx, source)
	}
	g.resolve(func() any { return found })
}

// mark describes a marker.
type mark struct {
	// identity names the release. The marker is stale whenever it is new.
	identity pulumi.StringOutput
	// secret keeps the identity encrypted, since it is a digest of something that may hold a secret.
	secret bool
	// workload is the write that identity comes from, if there is one.
	workload *write
	// wait, if set, must pass before a stale marker is written.
	wait func(context.Context, session.Session) error
	// finish, if set, runs once the engine is done with the marker, and before it deletes anything.
	// leftOut says that the marker is still stale, as after an update with --target.
	finish func(leftOut bool) error
	// concluded, if set, is closed after that, or in its place.
	concluded chan struct{}
}

func (g *guard) mark(m mark, opts ...pulumi.ResourceOption) (Marker, error) {
	return g.markLater(func() mark { return m }, opts...)
}

// markLater calls describe in the background, where it may block. Each output that waits is a goroutine, so a large program
// saves memory by making none before its time.
func (g *guard) markLater(describe func() mark, opts ...pulumi.ResourceOption) (Marker, error) {
	var routed deadline
	if g.routed == nil {
		g.routed = routed.get
	}
	described := sync.OnceValue(func() mark {
		m := describe()
		// A dry run's UID and times are not the update's, and a saved plan would hold it to them.
		m.identity = pulumi.Unsecret(unknownInPreview(g.ctx, m.identity, m.workload.isPlanned)).(pulumi.StringOutput)
		if m.secret {
			m.identity = pulumi.ToSecret(m.identity).(pulumi.StringOutput)
		}
		return m
	})
	hook, err := g.hook("wait for", true, func(args *pulumi.ResourceHookArgs) error {
		g.lastPassed, _ = plain(args.OldInputs)["input"].(string)
		g.markerDue.Store(true)
		if described().wait == nil || g.ctx.DryRun() {
			return nil
		}
		return g.asMember(func(ctx context.Context, s session.Session) error {
			return described().wait(waitopts.LeavingProxies(ctx, routed.setIn), s)
		})
	})
	if err != nil {
		return Marker{}, err
	}
	identity := outputs.Later(func() (any, error) { return described().identity, nil })
	opts = append(slices.Clip(opts), pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: hook, BeforeUpdate: hook}))
	stash, err := outputs.Shallow(func() (*stash, error) {
		s := &stash{}
		return s, g.ctx.RegisterResource("pulumi:index:Stash", g.name, &pulumi.StashArgs{Input: identity}, s, opts...)
	})
	if err != nil {
		return Marker{}, err
	}
	stash.URN().ApplyT(func(pulumi.URN) (bool, error) {
		defer g.freeHooks()
		m := described()
		if m.concluded != nil {
			defer close(m.concluded)
		}
		if err := g.conclude(m, stash); err != nil {
			return false, outputs.FailProgram(g.ctx, stash, err)
		}
		return true, nil
	})
	return newMarker(g.ctx, stash, g.routed), nil
}

// asMember is interruptibly for the work of a hook that may fail the release, and its group with it.
func (g *guard) asMember(work func(context.Context, session.Session) error) error {
	return g.interruptibly(func(ctx context.Context, s session.Session) error {
		return g.group.Do(ctx, s, func(ctx context.Context) error { return work(ctx, s) }, func(err error) {
			if g.ended != nil {
				g.ended(err)
			}
		})
	})
}

// interruptibly is onCluster for work that can take long. Pulumi passes Ctrl-C on as a signal, which would
// end the program without a word, and with nothing cleaned up.
func (g *guard) interruptibly(work func(context.Context, session.Session) error) error {
	return g.onCluster(func(ctx context.Context, s session.Session) error {
		// The signals of a process that embeds its program are not ours to catch.
		if os.Getenv(pulumi.EnvMonitor) != "" {
			var stop context.CancelFunc
			ctx, stop = signal.NotifyContext(ctx, os.Interrupt)
			defer stop()
		}
		return work(ctx, s)
	})
}

// conclude runs once the engine has written the marker or passed it over. Its error ends the program.
func (g *guard) conclude(m mark, stash *stash) error {
	if g.ctx.RunningWithMocks() {
		return nil
	}
	if g.failed.Load() || !g.ctx.DryRun() && g.anyWriteFailed() {
		// With --continue-on-error the engine would go on to delete what the old pods still use.
		return fmt.Errorf("%q failed, so this update deletes nothing", g.name)
	}
	leftOut := false
	switch {
	case g.markerDue.Load():
	case !m.workload.isPlanned():
		var wanted, applied string
		err := errors.Join(outputs.Await(g.ctx.Context(), m.identity, &wanted), outputs.Await(g.ctx.Context(), stash.Input, &applied))
		leftOut = err != nil || wanted != applied || !g.ctx.DryRun() && stash.skipped(g.ctx.Context())
	case m.wait != nil && !g.ctx.DryRun():
		// --target left the marker out, and the provider's wait is off.
		if err := g.interruptibly(m.wait); err != nil {
			return err
		}
	}
	if m.finish == nil {
		return nil
	}
	return m.finish(leftOut)
}

// unknownInPreview returns value. A preview has it only if unknown is false once value has resolved.
func unknownInPreview(ctx *pulumi.Context, value pulumi.StringOutput, unknown func() bool) pulumi.StringOutput {
	if !ctx.DryRun() || ctx.RunningWithMocks() {
		return value
	}
	return value.ApplyT(func(text string) pulumi.StringOutput {
		if unknown() {
			return outputs.Unknown()
		}
		return pulumi.String(text).ToStringOutput()
	}).(pulumi.StringOutput)
}

// neverTheSame returns an identity that makes a marker stale in every update.
func neverTheSame(ctx *pulumi.Context, identity pulumi.StringOutput) pulumi.StringOutput {
	if ctx.RunningWithMocks() {
		return identity // Nothing waits there, and a test may pin what is registered.
	}
	return unknownInPreview(ctx, pulumi.Sprintf("%s at %s", identity, time.Now().UTC().Format(time.RFC3339Nano)), func() bool { return true })
}
