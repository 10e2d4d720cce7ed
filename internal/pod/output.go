package pod

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// The kubelet copies a failed container's last output into the pod's status. Pulumi's provider prints
// that unmasked and stores it unencrypted, whenever it waits for the workload or refreshes it.

// HideOutput keeps the containers' output out of the pod's status if ExposesSecrets is true.
func HideOutput(spec *corev1.PodSpec, table *outputs.Table, providerReads pulumi.BoolOutput) {
	hide := ExposesSecrets(spec, *table, providerReads)
	policy := table.Add(hide.ApplyT(func(hide bool) string {
		if hide {
			return string(corev1.TerminationMessageReadFile)
		}
		return string(corev1.TerminationMessageFallbackToLogsOnError)
	}).(pulumi.StringOutput))
	for _, container := range Containers(spec) {
		if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			container.TerminationMessagePolicy = corev1.TerminationMessagePolicy(policy)
		}
	}
}

// ExposesSecrets reports whether the provider reads the status, output is copied there, and the pod sees a secret.
func ExposesSecrets(spec *corev1.PodSpec, table outputs.Table, providerReads pulumi.BoolOutput) pulumi.BoolOutput {
	copied := slices.ContainsFunc(Containers(spec), func(c *corev1.Container) bool {
		return c.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError
	})
	visible := corev1.PodSpec{Containers: spec.Containers, InitContainers: spec.InitContainers, Volumes: spec.Volumes}
	bound := slices.ContainsFunc(configref.References(outputs.Tree(visible)), func(v configref.Version) bool { return v.Kind == configref.KindSecret })
	used, _ := table.Used(visible) // Build has reported any error.
	return providerReads.ApplyT(func(reads bool) pulumi.BoolOutput {
		if !reads || !copied || bound {
			return pulumi.Bool(reads && copied).ToBoolOutput()
		}
		inline := pulumi.ToStringMapOutput(used)
		return pulumi.Unsecret(inline.ApplyT(func(map[string]string) bool { return pulumi.IsSecret(inline) })).(pulumi.BoolOutput)
	}).(pulumi.BoolOutput)
}

// Claims returns the names of the claims that a pod mounts.
func Claims(spec *corev1.PodSpec) (names []string) {
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}
