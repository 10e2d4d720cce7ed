package suspend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// livePods keeps the pods of the owners that still run or are being removed. Selectors may overlap, so
// ownership decides. A pod that has ended, such as an evicted one, can stay listed for good.
func livePods(pods []corev1.Pod, owners []object) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		owned := slices.ContainsFunc(owners, func(owner object) bool { return metav1.IsControlledBy(&pod, &owner.Metadata) })
		return !owned || ended && pod.DeletionTimestamp == nil
	})
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// stalledPod returns the pod that an ordered StatefulSet at zero will never remove, or nil. Its
// controller removes the last pod only if that is ready, or is the only one that is not.
func stalledPod(o *object, pods []corev1.Pod) *corev1.Pod {
	if o.Kind != StatefulSet || o.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return nil
	}
	unready := slices.DeleteFunc(slices.Clone(pods), isReady)
	if len(unready) < 2 {
		return nil
	}
	// Names differ only in their ordinal, so a longer name is a later pod.
	last := slices.MaxFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	if isReady(last) || last.DeletionTimestamp != nil {
		return nil
	}
	return &last
}

// describePods lists a few pods with what each is doing.
func describePods(pods []corev1.Pod) string {
	const most = 5
	var parts []string
	for _, pod := range pods[:min(len(pods), most)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", pod.Name, podState(pod)))
	}
	if len(pods) > most {
		parts = append(parts, fmt.Sprintf("%d more", len(pods)-most))
	}
	return strings.Join(parts, ", ")
}

func podState(pod corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0:
		return "terminating, with finalizers " + strings.Join(pod.Finalizers, " and ")
	case pod.DeletionTimestamp != nil:
		return "terminating"
	default:
		return string(pod.Status.Phase)
	}
}
