package verdict

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// refusal is the finding for pods that a quota or admission turned away.
// owned holds the workload's pods of every revision, and latest may be nil.
func (j *Judge) refusal(a *Assessment, message string, latest *corev1.Event, owned []*corev1.Pod, now time.Time) Finding {
	f := Finding{
		Reason: FailedCreate, Detail: message,
		grace: j.limits.Grace,
		// Each pod that does get created is progress.
		stage: strconv.Itoa(len(a.Pods)),
	}
	if !f.overQuota() {
		return f
	}
	// The controller backs off for minutes, so the refusal counts only if it has tried again since quota was freed.
	if !j.quotaFreed.IsZero() {
		f.postponed = latest == nil || !LastSeen(latest).After(j.quotaFreed)
	}
	// A terminating pod is about to give its quota back, so the grace starts after that.
	for _, pod := range owned {
		if end := pod.DeletionTimestamp; end != nil && end.After(now) {
			f.postponed, f.stage = true, "terminating"
			j.quotaFreeing = true
			a.RecheckAt(end.Time)
		}
	}
	return f
}

func latestRefusal(owner metav1.Object, s Snapshot) *corev1.Event {
	return latestEvent(s.Events, owner.GetUID(), func(e *corev1.Event) bool { return e.Reason == FailedCreate })
}

func (f Finding) overQuota() bool {
	return f.Reason == FailedCreate && strings.Contains(f.Detail, "quota")
}

// postponeRefusedSurge is for a rolling update that has old pods left. One of them
// goes for each new pod that becomes available, which frees its quota, so the
// grace starts once no new pod is on its way.
func (j *Judge) postponeRefusedSurge(a *Assessment, minReadySeconds int32, now time.Time) {
	for i, f := range a.Findings {
		if !f.overQuota() {
			continue
		}
		for _, pod := range a.Pods {
			available := podCondition(pod, corev1.PodReady).LastTransitionTime.Add(seconds(minReadySeconds))
			if available.After(now) {
				a.RecheckAt(available)
			} else if podReady(pod) {
				continue
			}
			a.Findings[i].postponed, a.Findings[i].stage = true, "starting"
			j.quotaFreeing = true
		}
	}
}

// addRefusalEvent is for controllers that report a refusal only as an event.
// A refusal from before the newest pod was created no longer counts.
func (j *Judge) addRefusalEvent(a *Assessment, owner metav1.Object, s Snapshot) {
	event := latestRefusal(owner, s)
	if event == nil {
		return
	}
	owned := PodsOf(owner, s.Pods)
	if len(owned) == 0 || LastSeen(event).After(owned[len(owned)-1].CreationTimestamp.Time) {
		a.Findings = append(a.Findings, j.refusal(a, event.Message, event, owned, s.Time))
	}
}
