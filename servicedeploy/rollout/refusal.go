package rollout

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// refusal is the finding for pods that a quota or admission turned away.
// owned holds the workload's pods of every revision.
func (j *judge) refusal(a *assessment, message string, owned []*corev1.Pod, now time.Time) finding {
	f := finding{
		Problem:  Problem{Reason: ReasonFailedCreate, Message: message},
		patience: j.limits.grace,
		hint:     message,
		// Each pod that does get created is progress.
		episode: strconv.Itoa(len(a.pods)),
	}
	if !strings.Contains(message, "quota") {
		return f
	}
	// A terminating pod is about to give its quota back, so the grace starts after that.
	for _, pod := range owned {
		if end := pod.DeletionTimestamp; end != nil && end.After(now) {
			f.held, f.episode = true, "terminating"
			a.recheckAt(end.Time)
		}
	}
	return f
}

// addRefusalEvent is for controllers that report a refusal only as an event.
// One from before the newest pod has healed.
func (j *judge) addRefusalEvent(a *assessment, owner metav1.Object, s Snapshot) {
	event := latestEvent(s.Events, owner.GetUID(), func(e *corev1.Event) bool { return e.Reason == string(ReasonFailedCreate) })
	if event == nil {
		return
	}
	owned := podsOf(owner, s.Pods)
	if len(owned) == 0 || lastSeen(event).After(owned[len(owned)-1].CreationTimestamp.Time) {
		a.findings = append(a.findings, j.refusal(a, event.Message, owned, s.Time))
	}
}
