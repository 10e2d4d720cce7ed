package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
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
	marker, err := g.mark(mark{
		identity: lastWrite(resource), workload: written, wait: judge(resource, release.Gate{Checks: []release.Check{wait, g.keepMounted}}),
		finish: func(leftOut bool) error {
			if own.Kind == rollout.KindJob || own.Spec == nil {
				return nil
			}
			return g.keepInUse(consumer{pulumi.ToOutput(own.Spec), resource}, leftOut)
		},
	}, pulumi.Parent(resource))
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

// IsObject reports whether resource is one of the Kubernetes provider's.
func IsObject(resource pulumi.CustomResource) bool {
	_, registered := resource.(providerSource)
	return registered && outputOf(resource, "ApiVersion") != nil && outputOf(resource, "Kind") != nil && outputOf(resource, "Metadata") != nil
}

// AwaitCondition registers a marker that waits for condition on object, which IsObject.
func AwaitCondition(
	ctx *pulumi.Context, name string, object pulumi.CustomResource, condition rollout.Condition, options rollout.Options, opts []pulumi.ResourceOption,
) (Marker, error) {
	g, start := newGuard(ctx, name), time.Now()
	g.locateBy(object)
	identity := lastWrite(object).ApplyT(func(write string) string {
		return stored.ConditionMarker(write, condition.Type, string(cmp.Or(condition.Status, metav1.ConditionTrue)))
	}).(pulumi.StringOutput)
	return g.mark(mark{
		identity: unknownInPreview(ctx, identity, func() bool { return writtenSince(ctx, object, start) }),
		wait: func(ctx context.Context, s release.Session) error {
			var metadata metav1.ObjectMeta
			if err := errors.Join(outputs.Await(ctx, outputOf(object, "ApiVersion"), &condition.APIVersion),
				outputs.Await(ctx, outputOf(object, "Kind"), &condition.Kind), outputs.Await(ctx, outputOf(object, "Metadata"), &metadata)); err != nil {
				return err
			}
			condition.Namespace, condition.Name, condition.UID, condition.Generation = metadata.Namespace, metadata.Name, metadata.UID, metadata.Generation
			return release.WaitForCondition(ctx, s, condition, options)
		},
	}, append([]pulumi.ResourceOption{pulumi.Parent(object)}, opts...)...)
}
