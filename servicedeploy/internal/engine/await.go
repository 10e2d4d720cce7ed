package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/provider"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// IsObject reports whether resource is one of the Kubernetes provider's.
func IsObject(resource pulumi.CustomResource) bool {
	_, registered := resource.(provider.Source)
	return registered && outputOf(resource, "ApiVersion") != nil && outputOf(resource, "Kind") != nil && outputOf(resource, "Metadata") != nil
}

// AwaitCondition registers a marker that waits for condition on object, which IsObject.
func AwaitCondition(
	ctx *pulumi.Context, name string, object pulumi.CustomResource, condition rollout.Condition, options rollout.Options,
	opts []pulumi.ResourceOption,
) (Marker, error) {
	g, start := newGuard(ctx, name), time.Now()
	g.status = object
	g.locateBy(object)
	identity := lastWrite(object).ApplyT(func(write string) string {
		return stored.ConditionMarker(write, condition.Type, string(cmp.Or(condition.Status, metav1.ConditionTrue)))
	}).(pulumi.StringOutput)
	return g.mark(mark{
		identity: unknownInPreview(ctx, identity, func() bool { return writtenSince(ctx, object, start) }),
		wait: func(ctx context.Context, s session.Session) error {
			return waitForCondition(ctx, s, object, condition, options)
		},
	}, append([]pulumi.ResourceOption{pulumi.Parent(object)}, opts...)...)
}

func waitForCondition(
	ctx context.Context, s session.Session, object pulumi.CustomResource, condition rollout.Condition, options rollout.Options,
) error {
	var metadata metav1.ObjectMeta
	if err := errors.Join(outputs.Await(ctx, outputOf(object, "ApiVersion"), &condition.APIVersion),
		outputs.Await(ctx, outputOf(object, "Kind"), &condition.Kind), outputs.Await(ctx, outputOf(object, "Metadata"), &metadata)); err != nil {
		return err
	}
	condition.Namespace, condition.Name = metadata.Namespace, metadata.Name
	condition.UID, condition.Generation = metadata.UID, metadata.Generation
	return workload.WaitForCondition(ctx, s, condition, options)
}

// awaitConditions returns the wait for the conditions of the attached objects up to a stage, which are registered.
func (c *component) awaitConditions(last plan.Stage) func(context.Context, session.Session) error {
	resources := maps.Clone(c.Resources)
	return func(ctx context.Context, s session.Session) error {
		for _, object := range c.plan.Objects {
			if object.Condition == "" || object.Stage > last || c.Waiter == stored.ByNobody {
				continue
			}
			// Many controllers, such as those of KEDA and External Secrets, do not say which generation they have seen.
			condition := rollout.Condition{Type: object.Condition, TrustUnknownGeneration: true}
			if err := waitForCondition(ctx, s, resources[object.Key], condition, c.Rollout); err != nil {
				return err
			}
		}
		return nil
	}
}

// withConditions makes a marker wait for the conditions of attached objects first, and again when one of them changes.
func (c *component) withConditions(m mark) mark {
	for _, object := range slices.Backward(c.plan.Objects) {
		if object.Condition != "" && c.Waiter != stored.ByNobody {
			write := unknownInPreview(c.ctx, lastWrite(c.Resources[object.Key]), c.written[object.Key].isPlanned)
			m.identity = pulumi.Sprintf("%s %s %s", m.identity, write, outputs.Table{}.PublicDigest(strconv.QuoteToASCII(object.Condition)))
		}
	}
	conditions, then := c.awaitConditions(plan.Companion), m.wait
	m.wait = func(ctx context.Context, s session.Session) error {
		if err := conditions(ctx, s); err != nil || then == nil {
			return err
		}
		return then(ctx, s)
	}
	return m
}

// AwaitRollout registers a marker that judges, in every update, the workload with that namespace and name.
func AwaitRollout(
	ctx *pulumi.Context, name string, kind rollout.Kind, address pulumi.StringArray, options rollout.Options, opts []pulumi.ResourceOption,
) (Marker, error) {
	g, resolved := newGuard(ctx, name), address.ToStringArrayOutput()
	public := outputs.Public(fmt.Sprintf("gate %q", name), resolved.ApplyT(func(parts []string) string {
		return path.Join(parts...)
	}).(pulumi.StringOutput))
	return g.markAlone(mark{
		identity: neverTheSame(ctx, pulumi.Sprintf("%s %s", string(kind), public)),
		wait: func(ctx context.Context, s session.Session) error {
			var parts []string
			if err := outputs.Await(ctx, resolved, &parts); err != nil {
				return err
			}
			return workload.WaitForOutside(ctx, s, rollout.Target{Kind: kind, Namespace: parts[0], Name: parts[1]}, options)
		},
	}, opts)
}

// markAlone registers a marker that follows no object, so its own provider says which cluster is meant.
func (g *guard) markAlone(m mark, opts []pulumi.ResourceOption) (Marker, error) {
	marker, err := g.mark(m, opts...)
	if err != nil {
		g.locateBy(nil)
		return Marker{}, err
	}
	g.locateBy(marker.written)
	return marker, nil
}
