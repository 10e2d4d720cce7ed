package traffic

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// longestLag bounds the wait for a load balancer.
const longestLag = 5 * time.Minute

// Withdraw ends the traffic of w's canary while its pods still answer, and undoes what was amended for it. It goes by
// what the cluster shows, so it also serves after an update that was killed.
func Withdraw(ctx context.Context, s session.Session, w, canary *workload.Workload) error {
	lag := leaveServices(ctx, s, w, canary)
	err := errors.Join(restoreSelectors(ctx, s, w), restoreScalers(ctx, s, w))
	if err != nil {
		err = fmt.Errorf("what was changed for the canary is not undone; run `pulumi up --refresh`: %w", err)
	}
	if lag = session.MayLinger(ctx, lag); lag > 0 {
		s.Progress("canary: waiting until no more requests are sent to it")
		_ = session.Sleep(ctx, lag) // After an interrupt, the pods have their drain delay.
	}
	return err
}

// leaveServices returns how long requests may still come.
func leaveServices(ctx context.Context, s session.Session, w, canary *workload.Workload) (lag time.Duration) {
	_, selected := w.OutsideServices(ctx, s, canary.Spec.Template.Labels)
	if len(selected) == 0 {
		return 0
	}
	dropped := session.Tree{}
	for key := range selected {
		dropped[key] = nil
	}
	pods, err := canary.Pods(ctx, s)
	for _, pod := range pods {
		patch := session.Tree{"metadata": session.Tree{"labels": dropped}}
		_, failure := cluster.Pods.In(s.Cluster, pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, stored.ReleaseManager)
		lag, err = max(lag, routingLag(&pod)), errors.Join(err, session.IgnoreNotFound(failure))
	}
	if err != nil { // Deleting takes them out too.
		s.Warn(fmt.Sprintf("Could not take the canary out of the Services before it stops: %v", err))
	}
	return lag
}

// routingLag is how long a pod may get requests after it has left its Services. Nothing shows when a load balancer has
// let go of a pod, so it gets as long as it took to open the pod's readiness gate.
func routingLag(pod *corev1.Pod) time.Duration {
	var took time.Duration
	if ready := condition(pod, corev1.ContainersReady); ready.Status == corev1.ConditionTrue {
		for _, gate := range pod.Spec.ReadinessGates {
			took = max(took, condition(pod, gate.ConditionType).LastTransitionTime.Sub(ready.LastTransitionTime.Time))
		}
	}
	return session.ProxyLag + min(took, longestLag)
}

func restoreSelectors(ctx context.Context, s session.Session, w *workload.Workload) error {
	services, err := cluster.Services.In(s.Cluster, w.Namespace).List(ctx, nil)
	if apierrors.IsForbidden(err) { // Those credentials have not amended one.
		return nil
	}
	own := labels.SelectorFromSet(w.Spec.Selector.MatchLabels)
	for _, service := range services {
		written := asWritten(service).Selector
		// One that leads to a canary goes by the member label. One that has been turned to another workload has that one's selector.
		if now := labels.Set(service.Spec.Selector); !own.Matches(labels.Set(written)) || own.Matches(now) || !stored.HasMember(now) {
			continue
		}
		var failure error
		if len(session.Original(&service)) > 1 { // Its ports stay bridged.
			_, failure = session.Amend(ctx, s, objectOf(&service), session.Fields{selectorPath: written})
		} else {
			_, failure = session.PutBack(ctx, s, objectOf(&service), nil)
		}
		err = errors.Join(err, failure)
	}
	return err
}

func restoreScalers(ctx context.Context, s session.Session, w *workload.Workload) error {
	scalers, err := scalersOf(ctx, s, w)
	if apierrors.IsForbidden(err) {
		return nil
	}
	for _, scaler := range scalers {
		if session.IsAmended(&scaler) {
			_, failure := session.PutBack(ctx, s, scalerObject(&scaler), nil)
			err = errors.Join(err, failure)
		}
	}
	return err
}
