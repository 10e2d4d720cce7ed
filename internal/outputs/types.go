package outputs

import (
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// podTypes lists the input types of a pod's and a Service's common fields. It names only long-stable
// ones, because a later SDK may drop the type of an alpha field and must still compile.
func podTypes() []pulumi.Input {
	return []pulumi.Input{
		pulumi.Int(0), pulumi.Bool(false), pulumi.IntArray{}, pulumi.StringArray{}, pulumi.StringMap{},

		pmetav1.ObjectMetaArgs{}, pmetav1.LabelSelectorArgs{},
		pmetav1.ObjectMetaPatchArgs{}, pmetav1.OwnerReferencePatchArgs{}, pmetav1.OwnerReferencePatchArray{},

		pcorev1.PodTemplateSpecArgs{}, pcorev1.PodSpecArgs{}, pcorev1.PodSecurityContextArgs{}, pcorev1.SeccompProfileArgs{},
		pcorev1.LocalObjectReferenceArgs{}, pcorev1.LocalObjectReferenceArray{},
		pcorev1.TolerationArgs{}, pcorev1.TolerationArray{},
		pcorev1.TopologySpreadConstraintArgs{}, pcorev1.TopologySpreadConstraintArray{},

		pcorev1.ContainerArgs{}, pcorev1.ContainerArray{}, pcorev1.ContainerPortArgs{}, pcorev1.ContainerPortArray{},
		pcorev1.ResourceRequirementsArgs{}, pcorev1.SecurityContextArgs{}, pcorev1.CapabilitiesArgs{},
		pcorev1.LifecycleArgs{}, pcorev1.LifecycleHandlerArgs{}, pcorev1.SleepActionArgs{},
		pcorev1.ProbeArgs{}, pcorev1.HTTPGetActionArgs{}, pcorev1.HTTPHeaderArgs{}, pcorev1.HTTPHeaderArray{},
		pcorev1.TCPSocketActionArgs{}, pcorev1.GRPCActionArgs{}, pcorev1.ExecActionArgs{},

		pcorev1.EnvVarArgs{}, pcorev1.EnvVarArray{}, pcorev1.EnvVarSourceArgs{}, pcorev1.ObjectFieldSelectorArgs{},
		pcorev1.SecretKeySelectorArgs{}, pcorev1.ConfigMapKeySelectorArgs{},
		pcorev1.EnvFromSourceArgs{}, pcorev1.EnvFromSourceArray{}, pcorev1.SecretEnvSourceArgs{}, pcorev1.ConfigMapEnvSourceArgs{},

		pcorev1.VolumeArgs{}, pcorev1.VolumeArray{}, pcorev1.VolumeMountArgs{}, pcorev1.VolumeMountArray{},
		pcorev1.EmptyDirVolumeSourceArgs{}, pcorev1.SecretVolumeSourceArgs{}, pcorev1.ConfigMapVolumeSourceArgs{},
		pcorev1.PersistentVolumeClaimVolumeSourceArgs{}, pcorev1.KeyToPathArgs{}, pcorev1.KeyToPathArray{},

		pcorev1.ServiceSpecArgs{}, pcorev1.ServicePortArgs{}, pcorev1.ServicePortArray{},
	}
}
