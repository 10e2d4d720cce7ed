package suspend

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

// livePods keeps the pods of the owners that still run or are being removed. Selectors may overlap, so ownership decides.
func livePods(pods []corev1.Pod, owners []object) (live []*corev1.Pod) {
	for _, owner := range owners {
		live = append(live, verdict.Remaining(verdict.PodsOf(&owner.Metadata, pods))...)
	}
	return live
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// stalledPod returns the pod that an ordered StatefulSet at zero will never remove, or nil. Its
// controller removes the last pod only if that is ready, or is the only one that is not.
func stalledPod(o *object, pods []*corev1.Pod) *corev1.Pod {
	if o.Kind != StatefulSet || o.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return nil
	}
	unready := slices.DeleteFunc(slices.Clone(pods), isReady)
	if len(unready) < 2 {
		return nil
	}
	// Names differ only in their ordinal, so a longer name is a later pod.
	last := slices.MaxFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	if isReady(last) || last.DeletionTimestamp != nil {
		return nil
	}
	return last
}
