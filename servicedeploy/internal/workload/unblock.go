package workload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// unblock deletes, until ctx ends, the pods that keep an ordered StatefulSet from its release. Its
// controller replaces no pod while one is not ready, and so never one that the last release has broken.
func unblock(ctx context.Context, s session.Session, w *Workload, grace time.Duration) {
	for session.Sleep(ctx, time.Second) == nil {
		if err := deleteBlockers(ctx, s, w, grace); cluster.Permanent(err) {
			s.Warn(fmt.Sprintf("Could not replace the pods that hold up the StatefulSet %s, if there are any: %v", w.Name, err))
			return
		}
	}
}

func deleteBlockers(ctx context.Context, s session.Session, w *Workload, grace time.Duration) error {
	set, err := cluster.StatefulSets.In(s.Cluster, w.Namespace).Get(ctx, w.Name)
	if err != nil || set.UID != w.UID || set.Generation < w.Generation {
		return session.IgnoreNotFound(err) // The wait says so.
	}
	pods, err := cluster.Pods.In(s.Cluster, set.Namespace).List(ctx, set.Spec.Selector.MatchLabels)
	for _, pod := range blockers(set, pods, grace, time.Now()) {
		// With its UID, since the next pod has the same name.
		if failure := cluster.Pods.In(s.Cluster, pod.Namespace).Delete(ctx, pod.Name, pod.UID); failure == nil {
			s.Info(fmt.Sprintf("Deleted the pod %s, which was not ready and held up this release.", pod.Name))
		} else if !apierrors.IsNotFound(failure) && !apierrors.IsConflict(failure) {
			return failure
		}
	}
	return err
}

// blockers returns the pods that are not ready, and are due to be replaced or removed.
func blockers(set *appsv1.StatefulSet, pods []corev1.Pod, grace time.Duration, now time.Time) (found []corev1.Pod) {
	if set.Status.ObservedGeneration < set.Generation || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return nil
	}
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	byNumber, newPodsReady := map[int]corev1.Pod{}, true
	for _, pod := range pods {
		number, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
		if err != nil || !metav1.IsControlledBy(&pod, set) {
			continue
		}
		byNumber[number-first] = pod
		revision := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		switch {
		case !readySince(&pod).IsZero():
		case pod.DeletionTimestamp != nil:
			newPodsReady = false
		case number-first >= int(ptr.Deref(set.Spec.Replicas, 1)),
			revision != set.Status.UpdateRevision && revision != set.Status.CurrentRevision:
			found = append(found, pod)
		case revision == set.Status.UpdateRevision:
			newPodsReady = false
		}
	}
	// A pod of the last whole release may be down because of this one, as when a quorum is lost. It would come back
	// with the fault. So those go one at a time, and only while every new pod is ready.
	if found != nil || !newPodsReady {
		return found
	}
	for number := 0; ; number++ {
		if pod, exists := byNumber[number]; readySince(&pod).IsZero() {
			// One below the partition would come back the same.
			if exists && number >= partitionOf(set) && staysDown(&pod, grace, now) {
				return []corev1.Pod{pod}
			}
			return nil
		}
	}
}

// staysDown is false for a pod that may just be starting.
func staysDown(pod *corev1.Pod, grace time.Duration, now time.Time) bool {
	since := pod.CreationTimestamp.Time
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			since = condition.LastTransitionTime.Time
		}
	}
	return now.Sub(since) >= grace || slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.State.Running == nil && status.RestartCount > 0
	})
}

func partitionOf(set *appsv1.StatefulSet) int {
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		return int(ptr.Deref(update.Partition, 0))
	}
	return 0
}
