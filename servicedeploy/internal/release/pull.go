package release

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// noProgram is in no image. The kubelet pulls the image, fails to start this, and so runs nothing of the release.
const noProgram = "/servicedeploy-only-pulls-this-image"

// pullImages fetches the new images while the old pod still serves, on its node if that has room.
func (r *Safe) pullImages(ctx context.Context, s Session, old *corev1.Pod, next *Workload, options rollout.Options) error {
	var present []string
	for _, container := range slices.Concat(old.Spec.InitContainers, old.Spec.Containers) {
		present = append(present, container.Image)
	}
	options.UnschedulableGrace = crowdedGrace
	for _, container := range slices.Concat(next.Spec.Template.Spec.InitContainers, next.Spec.Template.Spec.Containers) {
		if slices.Contains(present, container.Image) {
			continue
		}
		present = append(present, container.Image)
		s.Progress("pulling the image of container " + container.Name + " before the old pod stops")
		err := withoutCommand(r.runJob(ctx, s, "pull", pullPod(next, container, old.Spec.NodeName), options))
		switch reasonOf(err) {
		case rollout.ReasonRunContainer, rollout.ReasonCreateContainer, rollout.ReasonContainerConfig, rollout.ReasonJobFailed:
			// Each comes after the pull.
		case rollout.ReasonImageNotFound, rollout.ReasonImagePull, rollout.ReasonInvalidImageName, rollout.ReasonImageNeverPull, rollout.ReasonTimeout:
			return fmt.Errorf("the image of container %q cannot be pulled, so the %s was not changed: %w", container.Name, next.Kind, err)
		case rollout.ReasonCanceled:
			return fmt.Errorf("the pull of the new images was interrupted, and the %s was not changed\nThe next `pulumi up` tries again", next.Kind)
		default:
			if err != nil {
				s.Warn(fmt.Sprintf("Could not pull the image of container %q before the old pod stops: %v", container.Name, err))
			}
		}
	}
	return nil
}

// pullPod has what decides whether and where an image can be pulled, and what admission may ask for.
func pullPod(next *Workload, container corev1.Container, node string) corev1.PodTemplateSpec {
	template := outsideService(next.Spec.Template, &next.Spec.Selector)
	spec := template.Spec
	little := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
	affinity := &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
		Weight:     100,
		Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}},
	}}}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: corev1.PodSpec{
		ServiceAccountName: spec.ServiceAccountName, AutomountServiceAccountToken: new(false), ImagePullSecrets: spec.ImagePullSecrets,
		NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, Affinity: &corev1.Affinity{NodeAffinity: affinity},
		SecurityContext: spec.SecurityContext, RuntimeClassName: spec.RuntimeClassName,
		Containers: []corev1.Container{{
			Name: container.Name, Image: container.Image, ImagePullPolicy: container.ImagePullPolicy, Command: []string{noProgram},
			SecurityContext: container.SecurityContext, Resources: corev1.ResourceRequirements{Requests: little, Limits: little},
		}},
	}}
}
