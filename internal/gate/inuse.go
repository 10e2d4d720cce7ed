package gate

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
)

// Consumer is an object whose spec may name Secrets and ConfigMaps.
type Consumer struct {
	// Wanted is the spec in the program. Metadata and Applied are the resource's outputs.
	Wanted, Metadata, Applied pulumi.Output
}

// KeepInUse fails an update that has left out a consumer of an old Secret or ConfigMap, since Pulumi
// would go on to delete that. markerLeftOut says that the consumer's last rollout may be unfinished.
func (g *Guard) KeepInUse(waiting Waiting, consumer Consumer, markerLeftOut bool) error {
	ctx, declared := g.ctx, source.DeclaredBy(g.ctx)
	var wantedSpec, appliedSpec any
	if leaf.Await(ctx.Context(), consumer.Wanted, &wantedSpec) != nil || leaf.Await(ctx.Context(), consumer.Applied, &appliedSpec) != nil {
		return nil // It is yet to be written, in this update or a later one.
	}
	wanted, inUse := source.References(wantedSpec), source.References(appliedSpec)
	if markerLeftOut && !ctx.DryRun() && declared.Includes(wanted) {
		err := g.precaution(waiting, "see which Secrets the old pods use", func(c *connection) error {
			running, err := c.podReferences(ctx, consumer)
			inUse = append(inUse, running...)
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

func (c *connection) podReferences(ctx *pulumi.Context, consumer Consumer) ([]source.Version, error) {
	var metadata metav1.ObjectMeta
	var spec struct{ Selector metav1.LabelSelector }
	if leaf.Await(ctx.Context(), consumer.Metadata, &metadata) != nil || leaf.Await(ctx.Context(), consumer.Applied, &spec) != nil ||
		len(spec.Selector.MatchLabels) == 0 {
		return nil, nil
	}
	found, err := list[corev1.Pod](ctx.Context(), c.client.Resource(pods).Namespace(metadata.Namespace), spec.Selector.MatchLabels)
	var references []source.Version
	for _, pod := range found {
		if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
			references = append(references, source.References(leaf.Tree(pod.Spec))...)
		}
	}
	return references, err
}

// failIfUpdating returns verdict, except in a refresh or a destroy with --run-program. Pulumi does not
// tell a program which it is in, but it shows: those two create a new component and skip a new custom
// resource, --target skips both, and --exclude skips neither.
func (g *Guard) failIfUpdating(verdict error) error {
	var creates atomic.Int32
	hook, err := leaf.Hook(g.ctx, "keep what is used by "+g.name, false, func(args *pulumi.ResourceHookArgs) error {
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
	if leaf.Await(g.ctx.Context(), component.URN(), new(string)) != nil || creates.Load() == 0 {
		return verdict
	}
	custom, err := pulumi.NewStash(g.ctx, name, &pulumi.StashArgs{Input: pulumi.String("")}, onCreate)
	if err != nil {
		return err
	}
	if leaf.Await(g.ctx.Context(), custom.URN(), new(string)) != nil || creates.Load() > 1 {
		return verdict
	}
	return nil
}
