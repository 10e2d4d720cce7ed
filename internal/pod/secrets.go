package pod

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// HideOutput keeps the containers' output out of the pod's status if the provider reads that and the pod sees a secret.
//
// The kubelet copies a failed container's last output into the pod's status. Pulumi's provider prints
// that unmasked and stores it unencrypted, whenever it waits for the workload or refreshes it.
func HideOutput(spec *corev1.PodSpec, table *outputs.Table, providerReads pulumi.BoolOutput) {
	visible := corev1.PodSpec{Containers: spec.Containers, InitContainers: spec.InitContainers, Volumes: spec.Volumes}
	bound := slices.ContainsFunc(configref.References(outputs.Tree(visible)), func(v configref.Version) bool {
		return v.Kind == configref.KindSecret
	})
	used, _ := table.Used(visible) // Build has reported any error.
	policyFor := func(hide bool) string {
		if hide {
			return string(corev1.TerminationMessageReadFile)
		}
		return string(corev1.TerminationMessageFallbackToLogsOnError)
	}
	policy := table.Add(providerReads.ApplyT(func(reads bool) pulumi.StringOutput {
		if !reads || bound {
			return pulumi.String(policyFor(reads)).ToStringOutput()
		}
		inline := pulumi.ToStringMapOutput(used)
		chosen := inline.ApplyT(func(map[string]string) string { return policyFor(pulumi.IsSecret(inline)) })
		return pulumi.Unsecret(chosen).(pulumi.StringOutput)
	}).(pulumi.StringOutput))
	for _, container := range Containers(spec) {
		if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			container.TerminationMessagePolicy = corev1.TerminationMessagePolicy(policy)
		}
	}
}

// RefuseSecrets makes a variable, an argument or a command word fail if it turns out to be a Pulumi secret.
// It is for a pod that has no way to make a Secret.
func RefuseSecrets(subject string, spec *corev1.PodSpec, table *outputs.Table) {
	for _, container := range Containers(spec) {
		refuse := func(text *string, what, fix string) {
			if outputs.Known(*text) {
				return
			}
			value := table.Input(*text).ToStringOutput()
			// Not an ApplyT of value, which a preview would skip while that is unknown.
			*text = table.Add(pulumi.String("").ToStringOutput().ApplyT(func(string) (pulumi.StringOutput, error) {
				if result, err := internals.UnsafeAwaitOutput(context.Background(), value); err == nil && result.Secret {
					return value, fmt.Errorf("%s: container %q: %s is a Pulumi secret, which anyone who can view the workload could read; "+
						"put it in a Secret with secrets.New, and use %s", subject, container.Name, what, fix)
				}
				return value, nil
			}).(pulumi.StringOutput))
		}
		for i, variable := range container.Env {
			refuse(&container.Env[i].Value, "the variable "+variable.Name, fmt.Sprintf(`WithSecret(%q, secret.Key("key"))`, variable.Name))
		}
		for _, words := range [][]string{container.Command, container.Args} {
			for i := range words {
				refuse(&words[i], "an argument", `WithSecret("NAME", secret.Key("key")), with "$(NAME)" in the argument`)
			}
		}
	}
}
