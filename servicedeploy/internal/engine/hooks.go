package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
)

// write is what this update does to one Kubernetes object.
type write struct {
	// planned says that the engine has begun to write it, or in a preview that it would.
	planned, created, done atomic.Bool
	// cleared says that the steps before it have passed.
	cleared atomic.Bool
	// mutated says, once it is done, that the server stored another spec than it was sent.
	mutated atomic.Bool
	// urn is set once it is planned.
	urn atomic.Value
}

func (w *write) isPlanned() bool { return w != nil && w.planned.Load() }

// watch returns the option for one object. It records the engine's write, and runs steps around it
// after those that every object needs. name is the object's in messages.
func (g *guard) watch(name string, create steps.Create, around steps.Steps) (*write, pulumi.ResourceOption, error) {
	w := &write{}
	g.writes = append(g.writes, w)
	around = steps.Steps{
		BeforeWrite: []steps.Step{steps.CheckClaim, create.MakeRoom}, AfterWrite: []steps.Step{steps.GiveFields, steps.EndAmendment},
	}.And(around)
	work := func(due []steps.Step, args *pulumi.ResourceHookArgs, answer resource.PropertyMap) func(context.Context, session.Session) error {
		change := steps.Write{Sent: plain(args.NewInputs), SentBefore: plain(args.OldInputs), Stored: plain(answer), Preview: g.ctx.DryRun()}
		if change.HasSecrets = args.NewInputs.ContainsSecrets() || args.OldInputs.ContainsSecrets(); create.Workload {
			change.Public, change.PublicBefore = publicTexts(args.NewInputs), publicTexts(args.OldInputs)
			change.SpecHasSecrets = args.NewInputs["spec"].ContainsSecrets()
		}
		w.created.Store(change.Creates())
		w.mutated.Store(change.Mutated())
		return func(ctx context.Context, s session.Session) error { return steps.Run(ctx, s, change, due...) }
	}
	before, beforeErr := g.hook("prepare "+name+" of", true, func(args *pulumi.ResourceHookArgs) error {
		w.planned.Store(true)
		w.urn.Store(args.URN)
		prepare := work(around.BeforeWrite, args, args.OldOutputs)
		err := g.asMember(func(ctx context.Context, s session.Session) error {
			err := prepare(ctx, s)
			w.cleared.Store(err == nil && ctx.Err() == nil) // Before it leaves the group, whose rollback waits for this write.
			return cmp.Or(err, ctx.Err())
		})
		w.cleared.Store(err == nil)
		return err
	})
	after, afterErr := g.hook("finish "+name+" of", false, func(args *pulumi.ResourceHookArgs) error {
		defer w.done.Store(true)
		return g.interruptibly(work(around.AfterWrite, args, args.NewOutputs))
	})
	hooks := &pulumi.ResourceHookBinding{BeforeCreate: before, BeforeUpdate: before, AfterCreate: after, AfterUpdate: after}
	return w, pulumi.ResourceHooks(hooks), errors.Join(beforeErr, afterErr)
}

func (g *guard) anyWriteFailed() bool {
	return slices.ContainsFunc(g.writes, func(w *write) bool { return w.planned.Load() && !w.done.Load() })
}

// hook registers run. The engine shows its name with its error.
func (g *guard) hook(purpose string, inPreviews bool, run pulumi.ResourceHookFunction) ([]*pulumi.ResourceHook, error) {
	held := &atomic.Pointer[pulumi.ResourceHookFunction]{}
	held.Store(new(pulumi.ResourceHookFunction(func(args *pulumi.ResourceHookArgs) error {
		err := run(args)
		if err != nil {
			g.failed.Store(true)
			outputs.PerRun[update](g.ctx).failed.Store(true)
			// Pulumi's plain display prints the first line at once, and all of it again at the end.
			err = fmt.Errorf("\n%w", err)
		}
		outliveFailure(g.ctx)
		return err
	})))
	g.hooks = append(g.hooks, held)
	return outputs.Hook(g.ctx, purpose+" "+g.name, inPreviews, func(args *pulumi.ResourceHookArgs) error {
		if run := held.Load(); run != nil {
			return (*run)(args)
		}
		return errors.New("the engine has called this hook after the release was over")
	})
}

// freeHooks follows the marker. The SDK keeps each hook for ever, and with it all that a release has read.
func (g *guard) freeHooks() {
	for _, held := range g.hooks {
		held.Store(nil)
	}
}

// outliveFailure keeps a program of its own process from ending just after a failure. Pulumi then cuts off its requests,
// and the SDK would report that as one more error, "resource monitor shut down". Pulumi ends the process before that.
func outliveFailure(ctx *pulumi.Context) {
	if outputs.PerRun[update](ctx).failed.Load() && os.Getenv(pulumi.EnvMonitor) != "" {
		_, resolve, _ := ctx.NewOutput() // The program waits for it.
		time.AfterFunc(5*time.Second, func() { resolve(nil) })
	}
}

// plain returns properties with their secrets opened, and nil for what is unknown.
func plain(properties resource.PropertyMap) session.Tree {
	if properties == nil {
		return nil
	}
	var open func(resource.PropertyValue) (any, bool)
	open = func(value resource.PropertyValue) (any, bool) {
		if value.IsSecret() {
			return value.SecretValue().Element.MapRepl(nil, open), true
		}
		return nil, value.IsComputed() || value.IsOutput()
	}
	return properties.MapRepl(nil, open)
}

// publicTexts returns the strings among properties that are not part of a secret.
func publicTexts(properties resource.PropertyMap) (texts []string) {
	properties.MapRepl(nil, func(value resource.PropertyValue) (any, bool) {
		if value.IsString() {
			texts = append(texts, value.StringValue())
		}
		return nil, value.IsSecret()
	})
	return texts
}
