package engine

import (
	"context"
	"errors"

	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Own is a workload that the user has described with the SDK's own types.
type Own struct {
	Name    string
	Kind    rollout.Kind
	Options rollout.Options
	// Metadata is changed before Construct is called. Spec is the user's input, or nil.
	Metadata  *pmetav1.ObjectMetaPtrInput
	Spec      any
	Construct func(...pulumi.ResourceOption) (pulumi.CustomResource, error)
}

// Gated registers the workload with the gate in place of the provider's wait.
func Gated(ctx *pulumi.Context, own Own) (pulumi.CustomResource, Marker, error) {
	g := newGuard(ctx, own.Name)
	annotations := pulumi.StringMap{}
	for key, value := range noProviderWait {
		annotations[key] = g.unlessUnreachable(value)
	}
	*own.Metadata = withAnnotations(*own.Metadata, annotations)
	written, opts, err := g.watch("the workload", release.Create{Workload: true, MayExist: true, Patience: patience(own.Options)}, release.Steps{})
	if own.Kind == rollout.KindJob {
		opts = pulumi.Composite(opts, keepJobAnnotations)
	}
	var resource pulumi.CustomResource
	if err == nil {
		resource, err = own.Construct(opts)
	}
	if err != nil {
		g.locateBy(nil)
		return nil, Marker{}, err
	}
	g.locateBy(resource)

	wait := masks{spec: outputOf(resource, "Spec")}.around(release.Rollout{Options: own.Options})
	identity := lastWrite(resource).ApplyT(func(identity string) string {
		g.status = resource // Not before, or a message from one of its own hooks would wait for ever.
		return identity
	}).(pulumi.StringOutput)
	marker, err := g.mark(mark{
		identity: identity, workload: written, wait: judge(resource, release.Gate{Checks: []release.Check{wait, g.keepMounted}}),
	}, pulumi.Parent(resource))
	g.sweepVersions(resource, marker)
	return resource, marker, err
}

// keepMounted is for a workload that takes over the claim of a service which this update removes.
func (g *guard) keepMounted(ctx context.Context, s release.Session, w *release.Workload) (err error) {
	for _, name := range pod.Claims(&w.Spec.Template.Spec) {
		if claim := (stored.Claim{Namespace: w.Metadata.Namespace, Name: name}); !isDeclared(g.ctx, claim) {
			err = errors.Join(err, release.KeepClaim(ctx, s, claim))
		}
	}
	return err
}
