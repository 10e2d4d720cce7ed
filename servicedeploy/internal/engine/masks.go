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
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// masks says where the secret values of a workload are.
type masks struct {
	// config returns the Secrets and ConfigMaps that the pod reads. It blocks, and may be nil.
	config func() []*configref.Object
	// inputs are the outputs in its pod. Where its secrets cannot be told from the rest, spec returns all of that.
	inputs outputs.Table
	spec   func() pulumi.Output
}

func (c *component) masksOf(spec *corev1.PodSpec) masks {
	inputs, _ := c.table.Used(spec) // Registering it has reported any error.
	return masks{inputs: inputs, config: func() []*configref.Object {
		sent, _ := c.conceal()
		return append(slices.Clip(c.plan.Config), sent.secret)
	}}
}

// resolve returns wait with the values.
func (m masks) resolve(ctx context.Context, wait workload.Rollout, w *workload.Workload) (workload.Rollout, error) {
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
	for _, value := range m.inline(ctx, w) {
		// The program sees the value after Kubernetes has unescaped it.
		wait.Options.Mask = append(wait.Options.Mask, value, strings.ReplaceAll(value, "$$", "$"))
	}
	return wait, nil
}

// inline returns the secret outputs that the program put in the pod itself.
func (m masks) inline(ctx context.Context, w *workload.Workload) (values []string) {
	for _, input := range m.inputs {
		if result, err := internals.UnsafeAwaitOutput(ctx, input); err == nil && result.Secret && result.Known {
			values = append(values, result.Value.(string))
		}
	}
	// The spec resolves once the workload is written. Until then nothing of it has run.
	if m.spec != nil && w.UID != "" && pulumi.IsSecret(m.spec()) {
		values = workload.Literals(&w.Spec.Template.Spec)
	}
	return values
}
