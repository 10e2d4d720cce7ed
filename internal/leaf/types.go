package leaf

import (
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// podTypes lists the input types of a pod's and a Service's common fields. It names only long-stable
// ones, because a later SDK may drop the type of an alpha field and must still compile.
func podTypes() []pulumi.Input {
	return []pulumi.Input{
		pulumi.Int(0), pulumi.Bool(false), pulumi.IntArray{}, pulumi.StringArray{}, pulumi.StringMap{},

		metav1.ObjectMetaArgs{}, metav1.LabelSelectorArgs{},
		metav1.ObjectMetaPatchArgs{}, metav1.OwnerReferencePatchArgs{}, metav1.OwnerReferencePatchArray{},

		corev1.PodTemplateSpecArgs{}, corev1.PodSpecArgs{}, corev1.PodSecurityContextArgs{}, corev1.SeccompProfileArgs{},
		corev1.LocalObjectReferenceArgs{}, corev1.LocalObjectReferenceArray{},
		corev1.TolerationArgs{}, corev1.TolerationArray{},
		corev1.TopologySpreadConstraintArgs{}, corev1.TopologySpreadConstraintArray{},

		corev1.ContainerArgs{}, corev1.ContainerArray{}, corev1.ContainerPortArgs{}, corev1.ContainerPortArray{},
		corev1.ResourceRequirementsArgs{}, corev1.SecurityContextArgs{}, corev1.CapabilitiesArgs{},
		corev1.LifecycleArgs{}, corev1.LifecycleHandlerArgs{}, corev1.SleepActionArgs{},
		corev1.ProbeArgs{}, corev1.HTTPGetActionArgs{}, corev1.HTTPHeaderArgs{}, corev1.HTTPHeaderArray{},
		corev1.TCPSocketActionArgs{}, corev1.GRPCActionArgs{}, corev1.ExecActionArgs{},

		corev1.EnvVarArgs{}, corev1.EnvVarArray{}, corev1.EnvVarSourceArgs{}, corev1.ObjectFieldSelectorArgs{},
		corev1.SecretKeySelectorArgs{}, corev1.ConfigMapKeySelectorArgs{},
		corev1.EnvFromSourceArgs{}, corev1.EnvFromSourceArray{}, corev1.SecretEnvSourceArgs{}, corev1.ConfigMapEnvSourceArgs{},

		corev1.VolumeArgs{}, corev1.VolumeArray{}, corev1.VolumeMountArgs{}, corev1.VolumeMountArray{},
		corev1.EmptyDirVolumeSourceArgs{}, corev1.SecretVolumeSourceArgs{}, corev1.ConfigMapVolumeSourceArgs{},
		corev1.PersistentVolumeClaimVolumeSourceArgs{}, corev1.KeyToPathArgs{}, corev1.KeyToPathArray{},

		corev1.ServiceSpecArgs{}, corev1.ServicePortArgs{}, corev1.ServicePortArray{},
	}
}
