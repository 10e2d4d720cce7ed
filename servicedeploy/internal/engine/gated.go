package engine

import (
	"context"
	"errors"

	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/report"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Own is a workload that the user has described with the SDK's own types.
type Own struct {
	Name    string
	Kind    rollout.Kind
	Options rollout.Options
	// Metadata is changed before Construct is called.
	Metadata  *pmetav1.ObjectMetaPtrInput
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
	r := &releaser{wait: workload.Rollout{Options: own.Options}}
	r.origin = func(context.Context) (release.Origin, error) { return originOf(ctx), nil }
	row := newRow(ctx, report.Row{Name: own.Name, Kind: string(own.Kind)})
	g.ended = row.ended
	r.masks.spec = func() pulumi.Output { return outputOf(r.resource, "Spec") }
	// The program's own Deployment may have a scaler that takes it to zero.
	r.Release = release.New(release.Spec{WantsPods: own.Kind == rollout.KindDaemonSet}, r)
	row.release.Store(r.Release)
	create := steps.Create{Workload: true, MayExist: true, Patience: workload.TimeToGo(own.Options)}
	written, opts, err := g.watch("the workload", create, r.around(steps.Steps{BeforeWrite: []steps.Step{steps.RequireNode}}))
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
	r.resource = resource
	g.locateBy(resource)
	g.abandonUnlessWritten(r, written, row, string(own.Kind))

	identity := lastWrite(resource).ApplyT(func(identity string) string {
		g.status = resource // Not before, or a message from one of its own hooks would wait for ever.
		return identity
	}).(pulumi.StringOutput)
	marker, err := g.mark(mark{
		identity: identity, workload: written, wait: r.gateAnd(g.keepMounted),
		finish: func(bool) error { row.finish(); return nil },
	}, pulumi.Parent(resource))
	g.sweepVersions(resource, marker)
	return resource, marker, err
}

// keepMounted is for a workload that takes over the claim of a service which this update removes.
func (g *guard) keepMounted(ctx context.Context, s session.Session, w *workload.Workload) (err error) {
	for _, name := range pod.Claims(&w.Spec.Template.Spec) {
		if claim := (stored.Claim{Namespace: w.Namespace, Name: name}); !isDeclared(g.ctx, claim) {
			err = errors.Join(err, steps.KeepClaim(ctx, s, claim))
		}
	}
	return err
}
