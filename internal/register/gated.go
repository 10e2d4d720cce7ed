package register

import (
	"errors"
	"reflect"

	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	core "k8s.io/api/core/v1"
	k8smeta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Own is a workload that the user has described with the SDK's own types.
type Own struct {
	Name    string
	Kind    rollout.Kind
	Options rollout.Options
	// Metadata is changed before Construct is called. Spec is the user's input, or nil.
	Metadata  *metav1.ObjectMetaPtrInput
	Spec      any
	Construct func(pulumi.ResourceOption) (pulumi.CustomResource, error)
}

// Gated registers the workload with the gate in place of the provider's wait.
func Gated(ctx *pulumi.Context, own Own) (pulumi.CustomResource, gate.Marker, error) {
	// Its provider, and so whether the gate can stand in, is known only once it is registered.
	cluster, setCluster := gate.Deferred()
	guard, waiting := gate.NewGuard(ctx, own.Name), gate.Waiting{Cluster: cluster, Options: own.Options}
	// It is the user's own, so the provider decides what to do about one that exists.
	opts, err := guard.Watch(waiting, true)
	if err != nil {
		return nil, gate.Marker{}, err
	}
	if own.Kind == rollout.KindJob {
		opts = pulumi.Composite(opts, gate.KeepJobAnnotations())
	}
	annotations := pulumi.StringMap{}
	for key, value := range cluster.NoProviderWait() {
		annotations[key] = value
	}
	*own.Metadata = gate.WithAnnotations(*own.Metadata, annotations)
	workload, err := own.Construct(opts)
	if err != nil {
		setCluster(gate.Nowhere())
		return nil, gate.Marker{}, err
	}
	setCluster(gate.Locate(ctx, workload.(gate.ProviderSource)))

	waiting.Status = workload
	wait := gate.Rollout{Waiting: waiting, Kind: own.Kind, Metadata: OutputOf(workload, "Metadata"), Spec: OutputOf(workload, "Spec")}
	write := guard.WriteOf(workload)
	marker, err := guard.Mark(gate.Mark{
		Identity: gate.LastWrite(wait.Metadata), Workload: write, Wait: func() error { return wait.Wait(ctx) },
		Finish: func(leftOut bool) error {
			if write.Planned() && !ctx.DryRun() {
				if err := keepMounted(ctx, guard, wait); err != nil {
					return err
				}
			}
			if own.Kind == rollout.KindJob || own.Spec == nil {
				return nil
			}
			return guard.KeepInUse(waiting, gate.Consumer{Wanted: pulumi.ToOutput(own.Spec), Metadata: wait.Metadata, Applied: wait.Spec}, leftOut)
		},
	}, pulumi.Parent(workload))
	return workload, marker, err
}

// keepMounted is for a workload that takes over the claim of a service which this update removes.
func keepMounted(ctx *pulumi.Context, guard *gate.Guard, workload gate.Rollout) error {
	var metadata k8smeta.ObjectMeta
	var spec struct{ Template core.PodTemplateSpec }
	err := errors.Join(leaf.Await(ctx.Context(), workload.Metadata, &metadata), leaf.Await(ctx.Context(), workload.Spec, &spec))
	for _, name := range pod.Claims(&spec.Template.Spec) {
		if !gate.IsDeclared(ctx, metadata.Namespace, name) {
			err = errors.Join(err, guard.KeepClaim(workload.Waiting, metadata.Namespace, name, false))
		}
	}
	return err
}

// OutputOf returns a resource's output of that name, or nil. The SDK's resources, and those
// generated for custom resources, have these fields in common but no interface for them.
func OutputOf(resource pulumi.Resource, name string) pulumi.Output {
	value := reflect.Indirect(reflect.ValueOf(resource))
	if value.Kind() != reflect.Struct {
		return nil
	}
	if field := value.FieldByName(name); field.IsValid() {
		if output, ok := field.Interface().(pulumi.Output); ok && !leaf.IsNil(output) {
			return output
		}
	}
	return nil
}
