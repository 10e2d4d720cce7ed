package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
)

// masks says where the secret values of a workload are.
type masks struct {
	// config returns the Secrets and ConfigMaps that the pod reads. It blocks, and may be nil.
	config func() []*configref.Object
	// inputs are the outputs in its pod. They are nil if its secrets cannot be told from the rest of spec.
	inputs outputs.Table
	spec   pulumi.Output
}

func (c *component) masksOf(template *corev1.PodTemplateSpec) masks {
	inputs, _ := c.table.Used(template) // Registering it has reported any error.
	return masks{inputs: inputs, config: func() []*configref.Object {
		sent, _ := c.conceal()
		return append(slices.Clip(c.plan.Config), sent.secret)
	}}
}

// around returns wait as a check that knows the values.
func (m masks) around(wait release.Rollout) release.Check {
	return func(ctx context.Context, s release.Session, w *release.Workload) error {
		masked, err := m.resolve(ctx, wait, &w.Spec.Template.Spec)
		if err != nil {
			return err
		}
		return masked.Wait(ctx, s, w)
	}
}

// resolve returns wait with the values. It needs applied only if there are no inputs.
func (m masks) resolve(ctx context.Context, wait release.Rollout, applied *corev1.PodSpec) (release.Rollout, error) {
	known := map[string][]string{}
	maps.Copy(known, wait.Options.KnownSecrets)
	var config []*configref.Object
	if m.config != nil {
		config = m.config()
	}
	for _, object := range config {
		if object == nil || object.Values == nil {
			continue
		}
		all := pulumi.StringArray{object.Name}
		for _, value := range object.Values {
			all = append(all, value)
		}
		// Not through outputs.Await, which would change a binary value.
		result, err := internals.UnsafeAwaitOutput(ctx, all.ToStringArrayOutput())
		texts, ok := result.Value.([]string)
		if !ok {
			return wait, cmp.Or(err, outputs.ErrUnknown)
		}
		known[texts[0]] = texts[1:]
	}
	wait.Options.KnownSecrets, wait.Options.Mask = known, slices.Clone(wait.Options.Mask)
	for _, value := range m.inline(ctx, applied) {
		// The program sees the value after Kubernetes has unescaped it.
		wait.Options.Mask = append(wait.Options.Mask, value, strings.ReplaceAll(value, "$$", "$"))
	}
	return wait, nil
}

// inline returns the secret outputs that the program put in the pod itself.
func (m masks) inline(ctx context.Context, applied *corev1.PodSpec) (values []string) {
	for _, input := range m.inputs {
		if result, err := internals.UnsafeAwaitOutput(ctx, input); err == nil && result.Secret && result.Known {
			values = append(values, result.Value.(string))
		}
	}
	if m.inputs == nil && pulumi.IsSecret(m.spec) {
		for _, container := range pod.Containers(applied) {
			values = slices.Concat(values, container.Command, container.Args)
			for _, variable := range container.Env {
				values = append(values, variable.Value)
			}
		}
	}
	return values
}
