package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
)

// consumer is a resource whose spec names Secrets or ConfigMaps.
type consumer struct {
	// wanted is the spec in the program.
	wanted   pulumi.Output
	resource pulumi.CustomResource
}

// keepInUse fails an update that has left out a consumer of an old Secret or ConfigMap, since Pulumi
// would go on to delete that. markerLeftOut says that the consumer's last rollout may be unfinished.
func (g *guard) keepInUse(c consumer, markerLeftOut bool) error {
	ctx, declared := g.ctx, configref.DeclaredBy(g.ctx)
	var wantedSpec, appliedSpec any
	if outputs.Await(ctx.Context(), c.wanted, &wantedSpec) != nil || outputs.Await(ctx.Context(), outputOf(c.resource, "Spec"), &appliedSpec) != nil {
		return nil // It is yet to be written, in this update or a later one.
	}
	wanted, inUse := configref.References(wantedSpec), configref.References(appliedSpec)
	if markerLeftOut && !ctx.DryRun() && declared.Includes(wanted) {
		err := g.onCluster(func(ctx context.Context, s release.Session) error {
			applied, err := appliedWorkload(ctx, c.resource)
			if err != nil || len(applied.Spec.Selector.MatchLabels) == 0 {
				return err
			}
			pods, err := release.LivePods(ctx, s, applied)
			inUse = append(inUse, configref.References(outputs.Tree(pods))...)
			return err
		})
		if err != nil {
			return err
		}
	}
	old, replacedNow, found := declared.Outdated(inUse, wanted)
	if !found {
		return nil
	}
	verdict := fmt.Errorf("%q still uses the %s, which Pulumi deletes once it is replaced. This update leaves %[1]q out, so it deletes nothing; "+
		"run `pulumi up` without --target or --exclude, or add --target-dependents", g.name, old)
	switch {
	case replacedNow:
		return verdict
	case ctx.DryRun():
		// An error would keep the targets from being updated, and the old version may not be among them.
		return ctx.Log.Warn(verdict.Error(), nil)
	default:
		return g.failIfUpdating(verdict)
	}
}

// failIfUpdating returns verdict, except in a refresh or a destroy with --run-program. Pulumi does not
// tell a program which it is in, but it shows: those two create a new component and skip a new custom
// resource, --target skips both, and --exclude skips neither.
func (g *guard) failIfUpdating(verdict error) error {
	var creates atomic.Int32
	hook, err := outputs.Hook(g.ctx, "keep what is used by "+g.name, false, func(args *pulumi.ResourceHookArgs) error {
		if creates.Add(1) == 1 {
			return nil
		}
		return verdict
	})
	if err != nil {
		return err
	}
	// A new name each time, because a probe stays in the state until the next full update.
	name, onCreate := fmt.Sprint(g.name, "-", time.Now().UnixNano()), pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: hook})
	var component pulumi.ResourceState
	if err := g.ctx.RegisterComponentResource("servicedeploy:index:Probe", name, &component, onCreate); err != nil {
		return err
	}
	if outputs.Await(g.ctx.Context(), component.URN(), new(string)) != nil || creates.Load() == 0 {
		return verdict
	}
	custom, err := pulumi.NewStash(g.ctx, name, &pulumi.StashArgs{Input: pulumi.String("")}, onCreate)
	if err != nil {
		return err
	}
	if outputs.Await(g.ctx.Context(), custom.URN(), new(string)) != nil || creates.Load() > 1 {
		return verdict
	}
	return nil
}
