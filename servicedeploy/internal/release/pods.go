package release

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// readySince is zero for a pod that is not ready, or is on its way out.
func readySince(pod *corev1.Pod) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

func readyPods(ctx context.Context, s Session, namespace string, selector labels.Set) ([]corev1.Pod, error) {
	pods, err := cluster.Pods.In(s.Cluster, namespace).List(ctx, selector)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return readySince(&pod).IsZero() }), err
}

// servingPods are the ready ones of any revision, without a canary's.
func servingPods(ctx context.Context, s Session, namespace string, selector labels.Set) ([]corev1.Pod, error) {
	pods, err := readyPods(ctx, s, namespace, selector)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Labels[stored.CanaryLabel] != "" }), err
}

// newPods are the ready ones that run the workload's template.
func newPods(ctx context.Context, s Session, w *Workload) ([]corev1.Pod, error) {
	current, err := currentRevision(ctx, s, w)
	if err != nil {
		return nil, err
	}
	pods, err := readyPods(ctx, s, w.Metadata.Namespace, w.Spec.Selector.MatchLabels)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !current.made(&pod) }), err
}

// servicesOf returns the Services that select exactly what the workload does.
func servicesOf(ctx context.Context, s Session, w *Workload) ([]corev1.Service, error) {
	services, err := cluster.Services.In(s.Cluster, w.Metadata.Namespace).List(ctx, nil)
	return slices.DeleteFunc(services, func(service corev1.Service) bool {
		return !labels.Equals(service.Spec.Selector, w.Spec.Selector.MatchLabels)
	}), err
}

// sleep returns early, with an error, when ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
