package engine

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"sync"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/conceal"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Anyone who can view a workload can read its variables and arguments, so Pulumi secrets among them go to a Secret.
// Which outputs are secret shows only once they resolve. The Secret is therefore registered late, if at all.

var inlineSecretName = outputs.Slot("inline secret")

// concealed is a pod whose secrets have moved.
type concealed struct {
	// given is the pod as the program has it, and sent as Pulumi gets it. Both have placeholders for table.
	given, sent *corev1.PodSpec
	table       outputs.Table
	// secret is nil if nothing moved.
	secret *configref.Object
}

// concealSecrets changes how the workload is sent. Its Value stays as the program gives it, for digests and masks.
func (c *component) concealSecrets(w *draft) {
	given, table := podOf(w.Value).DeepCopy(), maps.Clone(c.table)
	secret := configref.Draft{Kind: configref.KindSecret, Name: c.plan.LogicalName + stored.InlineSuffix}
	if w.metadata.Namespace != "" {
		secret.Namespace = table.Input(w.metadata.Namespace)
	}
	// A protected Secret could not rotate.
	opts := c.childOptions(c.objectOptions(plan.Object{}), pulumi.Protect(false))
	c.conceal = sync.OnceValues(func() (concealed, error) {
		result := concealed{given: given, sent: given.DeepCopy(), table: table}
		if err := result.moveSecrets(c.ctx, secret, opts); err != nil {
			return concealed{}, fmt.Errorf("%s: %w", c.plan.Subject, err)
		}
		if result.secret != nil {
			result.table.Bind(inlineSecretName, c.withoutOldDryRun(result.secret.Name.ToStringOutput()))
		}
		return result, nil
	})
	construct := w.Construct
	w.Construct = func(
		ctx *pulumi.Context, name string, table outputs.Table, value any, opts ...pulumi.ResourceOption,
	) (pulumi.CustomResource, error) {
		value, table = value.(runtime.Object).DeepCopyObject(), maps.Clone(table)
		for i, container := range pod.Containers(podOf(value)) {
			if err := c.sendLater(i, container, &table); err != nil {
				return nil, err
			}
		}
		return construct(ctx, name, table, value, opts...)
	}
}

func templateOf(value any) *corev1.PodTemplateSpec {
	if cron, ok := value.(*batchv1.CronJob); ok {
		return &cron.Spec.JobTemplate.Spec.Template
	}
	return plan.Workload{}.Template(value)
}

func podOf(value any) *corev1.PodSpec { return &templateOf(value).Spec }

// sendLater replaces the lists that may change, in the pod's container of that index, with placeholders.
func (c *component) sendLater(index int, container *corev1.Container, table *outputs.Table) error {
	if used, err := table.Used([]any{container.Env, container.Command, container.Args}); len(used) == 0 || err != nil {
		return err
	}
	later := func(list func(*corev1.Container) any) string {
		return table.LaterList(func() (outputs.List, error) {
			result, err := c.conceal()
			if err != nil {
				return outputs.List{}, err
			}
			return outputs.List{Items: list(pod.Containers(result.sent)[index]), Outputs: result.table}, nil
		})
	}
	hasOutput := func(list any) bool { used, _ := table.Used(list); return len(used) > 0 }
	container.Env = []corev1.EnvVar{{Name: later(func(sent *corev1.Container) any { return sent.Env })}}
	if hasOutput(container.Command) {
		container.Command = []string{later(func(sent *corev1.Container) any { return sent.Command })}
	}
	if hasOutput(container.Args) {
		container.Args = []string{later(func(sent *corev1.Container) any { return sent.Args })}
	}
	return nil
}

// moveSecrets waits for the pod's variables and arguments, and registers the draft if any is secret.
func (p *concealed) moveSecrets(ctx *pulumi.Context, draft configref.Draft, opts []pulumi.ResourceOption) error {
	var sources pulumi.StringArray
	reveal := func(text string) (string, bool) {
		if outputs.Known(text) {
			return text, false
		}
		source := p.table.Input(text).ToStringOutput()
		result, _ := internals.UnsafeAwaitOutput(ctx.Context(), source) // An error fails whichever resource gets the output.
		if result.Secret {
			sources = append(sources, source)
		}
		if value, known := result.Value.(string); known {
			return value, result.Secret
		}
		return "unknown", result.Secret // It gives the pod its shape in a preview, where the Secret's data is unknown too.
	}
	values := map[string]string{}
	for _, container := range pod.Containers(p.sent) {
		own, err := conceal.Container(container, inlineSecretName, reveal)
		if err != nil {
			return fmt.Errorf("container %q: %w", container.Name, err)
		}
		maps.Copy(values, own)
	}
	if len(values) == 0 {
		return nil
	}
	encoded := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !configref.FitsVariable(key, values[key]) {
			return fmt.Errorf("the secret value of %s is binary or over 128 KiB, so a variable cannot hold it; mount it as a file", key)
		}
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(values[key]))
	}
	// From the sources it has their dependencies, and is secret.
	data := sources.ToStringArrayOutput().ApplyT(func([]string) map[string]string { return encoded }).(pulumi.StringMapOutput)
	construct := func(metadata pmetav1.ObjectMetaArgs, opts []pulumi.ResourceOption) (configref.Resource, error) {
		args := &pcorev1.SecretArgs{Metadata: metadata, Type: pulumi.String("Opaque"), Immutable: pulumi.Bool(true), Data: data}
		made, err := pcorev1.NewSecret(ctx, draft.Name, args, opts...)
		if err != nil {
			return configref.Resource{}, err
		}
		contents := []configref.Content{{Wanted: data, Stored: made.Data}}
		return configref.Resource{CustomResource: made, Metadata: made.Metadata, Contents: contents}, nil
	}
	secret, _, err := draft.Register(ctx, opts, construct)
	if err != nil {
		return err
	}
	for _, value := range values {
		secret.Values = append(secret.Values, pulumi.String(value).ToStringOutput())
	}
	p.secret = secret
	return nil
}
