package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// clearAway shortens the gap of a Deployment that recreates its pods, until ctx ends. The controller may go on once the old
// pods have stopped, but notices that only when they are gone, which the kubelet leaves for a second or more.
func clearAway(ctx context.Context, s session.Session, w *Workload) {
	hasStopped := func(object metav1.Object) bool {
		pod, ok := object.(*corev1.Pod)
		return ok && w.owns(pod) && pod.DeletionTimestamp != nil && !Unfinished(*pod)
	}
	_ = s.Cluster.Use(func(conn *cluster.Connection) error { // Whatever fails here, the kubelet does a moment later.
		changed := make(chan struct{}, 1)
		stopped := conn.Watch(cluster.Source{Resource: cluster.Pods, Namespace: w.Namespace}, cluster.Filter{Match: hasStopped}, changed)
		defer stopped.Close()
		for {
			select {
			case <-changed:
			case <-ctx.Done():
				return nil
			}
			for _, pod := range stopped.Objects() {
				err := cluster.Pods.In(s.Cluster, w.Namespace).DeleteWithin(ctx, pod.GetName(), pod.GetUID(), new(int64(0)))
				if cluster.Denied(err) {
					return err
				}
			}
		}
	})
}
