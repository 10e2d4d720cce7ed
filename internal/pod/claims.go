package pod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// fromTemplate is the claim name of a volume that a StatefulSet makes for each pod.
const fromTemplate = "claim-template.servicedeploy"

// ClaimTemplate returns a volume that containers can mount, and that the finished pod leaves to its StatefulSet.
func ClaimTemplate(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fromTemplate},
	}}
}

func (b *build) takeClaimTemplates(problems *problem.List) {
	b.Template.Spec.Volumes = slices.DeleteFunc(b.Template.Spec.Volumes, func(volume corev1.Volume) bool {
		if claim := volume.PersistentVolumeClaim; claim == nil || claim.ClaimName != fromTemplate {
			return false
		}
		if b.TemplateVolumes = append(b.TemplateVolumes, volume.Name); !b.ClaimTemplates {
			problems.Addf("ClaimTemplate", "only a StatefulSet can supply the volume %q; use Claim or EmptyDir", volume.Name)
		}
		return true
	})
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
