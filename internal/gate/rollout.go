package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Waiting is what every wait in a stack needs.
type Waiting struct {
	Cluster Cluster
	// Status is the resource whose status line shows progress.
	Status  pulumi.Resource
	Options rollout.Options
	// StreamLogs prints the output of the new pods.
	StreamLogs bool
}

// Rollout is a wait for a workload that Pulumi has applied.
type Rollout struct {
	Waiting
	Kind rollout.Kind
	// Metadata and Spec are the outputs of the workload.
	Metadata, Spec pulumi.Output
	MinReplicas    int32

	// Sources and Inputs hold the values to mask. Inputs is nil if the spec's secrets cannot be told
	// from the rest of it.
	Sources []*source.Object
	Inputs  leaf.Table
	// Owners maps the containers of a monopod to their members.
	Owners map[string]string
	// Verify, if set, looks at the applied template first.
	Verify func(*corev1.PodTemplateSpec) error
	// OnlyVerify leaves the wait to the provider, or to nobody.
	OnlyVerify bool
}

// Wait is the marker's hook.
func (r Rollout) Wait(ctx *pulumi.Context) error {
	connection, err := r.Cluster.get(ctx.Context())
	if err != nil || connection.offline {
		return err
	}
	var metadata metav1.ObjectMeta
	var spec struct {
		Replicas *int32
		Template corev1.PodTemplateSpec
	}
	if err := errors.Join(leaf.Await(ctx.Context(), r.Metadata, &metadata), leaf.Await(ctx.Context(), r.Spec, &spec)); err != nil {
		return err
	}
	if r.Verify != nil {
		if err := r.Verify(&spec.Template); err != nil || r.OnlyVerify {
			return err
		}
	}
	if connection.unknown != nil {
		return ctx.Log.Warn(fmt.Sprintf("The provider waited for this rollout, because the gate cannot reach its cluster: %v", connection.unknown),
			&pulumi.LogArgs{Resource: r.Status})
	}
	if r.MinReplicas > 0 && ptr.Deref(spec.Replicas, 1) == 0 {
		const asleep = "It was suspended outside this stack and stays at zero replicas, so no pod has run this release."
		if err := ctx.Log.Warn(asleep, &pulumi.LogArgs{Resource: r.Status}); err != nil {
			return err
		}
	}
	options := r.options(ctx)
	if err := r.addMasks(ctx.Context(), &options, &spec.Template); err != nil {
		return err
	}
	err = explain(connection.waiter.Wait(ctx.Context(), rollout.Target{
		Kind: r.Kind, Namespace: metadata.Namespace, Name: metadata.Name, UID: metadata.UID,
		Generation: metadata.Generation, Template: &spec.Template, MinReplicas: r.MinReplicas,
	}, options), r.Owners)
	if err != nil && metadata.Annotations[labels.SkipAwait] != "true" {
		return fmt.Errorf("%w\nDo not refresh the stack until this %s is replaced or deleted: the provider would store its output unmasked", err, r.Kind)
	}
	return err
}

// options adds Pulumi's display to the user's own callbacks.
func (w Waiting) options(ctx *pulumi.Context) rollout.Options {
	options := w.Options
	options.OnProgress = func(line string) {
		_ = ctx.Log.Info(line, &pulumi.LogArgs{Resource: w.Status, Ephemeral: true}) // Display only.
		if w.Options.OnProgress != nil {
			w.Options.OnProgress(line)
		}
	}
	if w.StreamLogs {
		options.OnLog = func(pod, container, line string) {
			_ = ctx.Log.Info(fmt.Sprintf("[%s/%s] %s", pod, container, line), &pulumi.LogArgs{Resource: w.Status}) // Display only.
			if w.Options.OnLog != nil {
				w.Options.OnLog(pod, container, line)
			}
		}
	}
	return options
}

func (r Rollout) addMasks(ctx context.Context, options *rollout.Options, template *corev1.PodTemplateSpec) error {
	known := map[string][]string{}
	maps.Copy(known, options.KnownSecrets)
	for _, object := range r.Sources {
		if object.Values == nil {
			continue
		}
		all := pulumi.StringArray{object.Name}
		for _, value := range object.Values {
			all = append(all, value)
		}
		// Not through JSON, which would change a binary value.
		result, err := internals.UnsafeAwaitOutput(ctx, all.ToStringArrayOutput())
		texts, ok := result.Value.([]string)
		if !ok {
			return cmp.Or(err, leaf.ErrUnknown)
		}
		known[texts[0]] = texts[1:]
	}
	var inline []string
	for _, input := range r.Inputs {
		if result, err := internals.UnsafeAwaitOutput(ctx, input); err == nil && result.Secret && result.Known {
			inline = append(inline, result.Value.(string))
		}
	}
	if r.Inputs == nil && pulumi.IsSecret(r.Spec) {
		for _, container := range pod.Containers(&template.Spec) {
			inline = slices.Concat(inline, container.Command, container.Args)
			for _, variable := range container.Env {
				inline = append(inline, variable.Value)
			}
		}
	}
	options.KnownSecrets, options.Mask = known, slices.Clone(options.Mask)
	for _, value := range inline {
		// The program sees the value after Kubernetes has unescaped it.
		options.Mask = append(options.Mask, value, strings.ReplaceAll(value, "$$", "$"))
	}
	return nil
}

// explain adds what only the stack knows to a report.
func explain(err error, owners map[string]string) error {
	report, ok := errors.AsType[*rollout.Error](err)
	if !ok {
		return err
	}
	if member, ok := owners[report.Container]; ok {
		err = fmt.Errorf("member %q failed: %w", member, err)
	}
	switch report.Reason {
	case rollout.ReasonSuperseded, rollout.ReasonPaused:
		return fmt.Errorf("%w\nSomeone changed it outside this stack. Undo that, or run `pulumi up --refresh` to apply the program again", err)
	case rollout.ReasonNotFound:
		return fmt.Errorf("%w\nIf it was deleted, run `pulumi up --refresh`. If this program's kubeconfig is not the provider's, "+
			"set the provider's kubeconfig explicitly", err)
	default:
		return err
	}
}

// Condition is a wait for a condition on any object.
type Condition struct {
	Waiting
	// Condition says what to wait for. Wait adds the object.
	Condition rollout.Condition
	// APIVersion, Kind and Metadata are the outputs of the object.
	APIVersion, Kind, Metadata pulumi.Output
}

// Wait is the marker's hook.
func (c Condition) Wait(ctx *pulumi.Context) error {
	connection, err := c.Cluster.get(ctx.Context())
	if err != nil || connection.offline {
		return err
	}
	if connection.unknown != nil {
		// The provider knows nothing of this wait, so nothing can stand in for it.
		return fmt.Errorf("the gate cannot reach the provider's cluster; set the provider's kubeconfig explicitly: %w", connection.unknown)
	}
	condition := c.Condition
	var metadata metav1.ObjectMeta
	if err := errors.Join(
		leaf.Await(ctx.Context(), c.APIVersion, &condition.APIVersion),
		leaf.Await(ctx.Context(), c.Kind, &condition.Kind),
		leaf.Await(ctx.Context(), c.Metadata, &metadata),
	); err != nil {
		return err
	}
	condition.Namespace, condition.Name, condition.UID, condition.Generation = metadata.Namespace, metadata.Name, metadata.UID, metadata.Generation
	return explain(connection.waiter.WaitForCondition(ctx.Context(), condition, c.options(ctx)), nil)
}
