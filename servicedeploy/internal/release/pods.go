package release

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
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

func replicaSetsOf(ctx context.Context, s Session, d *appsv1.Deployment) ([]appsv1.ReplicaSet, error) {
	sets, err := cluster.ReplicaSets.In(s.Cluster, d.Namespace).List(ctx, d.Spec.Selector.MatchLabels)
	return slices.DeleteFunc(sets, func(set appsv1.ReplicaSet) bool { return !metav1.IsControlledBy(&set, d) }), err
}

func currentReplicaSet(ctx context.Context, s Session, d *appsv1.Deployment) (*appsv1.ReplicaSet, error) {
	sets, err := replicaSetsOf(ctx, s, d)
	current := rollout.CurrentReplicaSet(d, sets)
	if err == nil && current == nil {
		err = fmt.Errorf("the Deployment %s/%s was changed while this update ran; run `pulumi up --refresh`", d.Namespace, d.Name)
	}
	return current, err
}

// newPods are the ready ones that run the Deployment's template.
func newPods(ctx context.Context, s Session, d *appsv1.Deployment) ([]corev1.Pod, error) {
	current, err := currentReplicaSet(ctx, s, d)
	if err != nil {
		return nil, err
	}
	pods, err := readyPods(ctx, s, d.Namespace, d.Spec.Selector.MatchLabels)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !metav1.IsControlledBy(&pod, current) }), err
}

// servicesOf returns the Services that select exactly what the Deployment does.
func servicesOf(ctx context.Context, s Session, d *appsv1.Deployment) ([]corev1.Service, error) {
	services, err := cluster.Services.In(s.Cluster, d.Namespace).List(ctx, nil)
	return slices.DeleteFunc(services, func(service corev1.Service) bool {
		return !labels.Equals(service.Spec.Selector, d.Spec.Selector.MatchLabels)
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
