package rollout

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// refusal is the finding for pods that a quota or admission turned away.
// owned holds the workload's pods of every revision, and latest may be nil.
func (j *judge) refusal(a *assessment, message string, latest *corev1.Event, owned []*corev1.Pod, now time.Time) finding {
	f := finding{
		Problem:  Problem{Reason: ReasonFailedCreate, Message: message},
		patience: j.limits.grace,
		hint:     message,
		// Each pod that does get created is progress.
		episode: strconv.Itoa(len(a.pods)),
	}
	if !f.overQuota() {
		return f
	}
	// The controller backs off for minutes, so only a try since quota was freed proves anything.
	if !j.quotaFreed.IsZero() {
		f.held = latest == nil || !lastSeen(latest).After(j.quotaFreed)
	}
	// A terminating pod is about to give its quota back, so the grace starts after that.
	for _, pod := range owned {
		if end := pod.DeletionTimestamp; end != nil && end.After(now) {
			f.held, f.episode = true, "terminating"
			j.quotaFreeing = true
			a.recheckAt(end.Time)
		}
	}
	return f
}

func latestRefusal(owner metav1.Object, s Snapshot) *corev1.Event {
	return latestEvent(s.Events, owner.GetUID(), func(e *corev1.Event) bool { return e.Reason == string(ReasonFailedCreate) })
}

func (f finding) overQuota() bool {
	return f.Reason == ReasonFailedCreate && strings.Contains(f.Message, "quota")
}

// holdRefusedSurge is for a rolling update that has old pods left. One of them
// goes for each new pod that becomes available, which frees its quota, so the
// grace starts once no new pod is on its way.
func (j *judge) holdRefusedSurge(a *assessment, minReadySeconds int32, now time.Time) {
	for i, f := range a.findings {
		if !f.overQuota() {
			continue
		}
		for _, pod := range a.pods {
			available := podCondition(pod, corev1.PodReady).LastTransitionTime.Add(time.Duration(minReadySeconds) * time.Second)
			if available.After(now) {
				a.recheckAt(available)
			} else if podReady(pod) {
				continue
			}
			a.findings[i].held, a.findings[i].episode = true, "starting"
			j.quotaFreeing = true
		}
	}
}

// addRefusalEvent is for controllers that report a refusal only as an event.
// One from before the newest pod has healed.
func (j *judge) addRefusalEvent(a *assessment, owner metav1.Object, s Snapshot) {
	event := latestRefusal(owner, s)
	if event == nil {
		return
	}
	owned := podsOf(owner, s.Pods)
	if len(owned) == 0 || lastSeen(event).After(owned[len(owned)-1].CreationTimestamp.Time) {
		a.findings = append(a.findings, j.refusal(a, event.Message, event, owned, s.Time))
	}
}
