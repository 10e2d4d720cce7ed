package verdict

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// PodDeleted is the message for a Job's pod that went with no sign of an eviction. Someone may have meant to stop it.
const PodDeleted = "the pod was deleted before it had finished"

// attempts separates a Job's own failures from the pods that the cluster took away. Kubernetes counts both against backoffLimit.
type attempts struct {
	// own counts the failures of each pod, as backoffLimit does.
	own map[types.UID]int32
	// finished holds the pods that ended by themselves. Whatever happens to them later is no loss.
	finished map[types.UID]bool
	// undone holds the pods that did not get their work done: they failed, or were disrupted.
	undone map[types.UID]bool
	// lost is the finding for the latest pod that was taken away.
	lost *Finding
}

func (t *attempts) note(job *batchv1.Job, s Snapshot) {
	pods := PodsOf(job, s.Pods)
	if s.Deleted != nil && metav1.IsControlledBy(s.Deleted, job) {
		pods = slices.Insert(pods, 0, s.Deleted)
	}
	for _, pod := range pods {
		var restarts int32
		for _, c := range ContainersOf(pod) {
			restarts += c.Status.RestartCount
		}
		if restarts > 0 && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
			// Restarts end a Job when they reach its limit, and failed pods when they exceed it.
			t.own[pod.UID] = restarts + 1
		}
		switch f, isDisrupted := disruption(pod); {
		case t.finished[pod.UID] || pod.DeletionTimestamp == nil && !ended(pod):
		case isDisrupted && !succeededBeforeDisruption(pod):
			t.lost, t.undone[pod.UID] = &f, true
		case !isDisrupted && pod.DeletionTimestamp != nil:
			// The controller deletes the other pods of a Job that has failed, which must not hide the cause.
			if t.lost == nil {
				t.lost = deletion(pod)
			}
		default:
			t.finished[pod.UID] = true
			if pod.Status.Phase == corev1.PodFailed {
				t.own[pod.UID], t.undone[pod.UID] = max(t.own[pod.UID], 1), true
			}
		}
	}
}

func succeededBeforeDisruption(pod *corev1.Pod) bool {
	at := podCondition(pod, corev1.DisruptionTarget).LastTransitionTime
	return pod.Status.Phase == corev1.PodSucceeded && !slices.ContainsFunc(ContainersOf(pod), func(c Container) bool {
		return c.role == regular && c.lastExit() != nil && !at.IsZero() && !c.lastExit().FinishedAt.Before(&at)
	})
}

// falseSuccess reports a complete Job that has counted a disrupted pod as a success. That happens when a
// program stops half way on SIGTERM, and exits with 0 before the controller has noticed the eviction.
func (t *attempts) falseSuccess(job *batchv1.Job) (Finding, bool) {
	// A policy can keep failed pods out of the count.
	if t.lost == nil || !disrupted(t.lost.Pod) || job.Spec.PodFailurePolicy != nil || int(job.Status.Failed) >= len(t.undone) {
		return Finding{}, false
	}
	f := *t.lost
	f.Message, f.grace = f.Message+", so its exit code of 0 does not show that the work was done", 0
	return f, true
}

func deletion(pod *corev1.Pod) *Finding {
	return &Finding{Reason: Disrupted, Message: PodDeleted, Pod: pod, grace: waitopts.Forever, mayHavePassed: true}
}

// cutShort reports a Job that has ended, and would have had another try but for the pods that it lost.
func (t *attempts) cutShort(job *batchv1.Job, end *batchv1.JobCondition, s Snapshot) (Finding, bool) {
	if end.Type == batchv1.JobComplete {
		return t.falseSuccess(job)
	}
	var own int32
	for _, failures := range t.own {
		own += failures
	}
	lost := t.lost
	if lost == nil && len(PodsOf(job, s.Pods)) == 0 && job.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyNever &&
		s.Time.Sub(end.LastTransitionTime.Time) < time.Minute {
		// The Job has just failed and has no pod, so someone deleted it: a pod that fails by itself stays listed.
		lost = deletion(nil)
	}
	if lost == nil || end.Reason != batchv1.JobReasonBackoffLimitExceeded || own > ptr.Deref(job.Spec.BackoffLimit, 0) {
		return Finding{}, false
	}
	f := *lost
	f.grace = 0
	return f, true
}
