package verdict

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Field selectors for the events that verdicts need: warnings, Pulling and Killing.
// A selector cannot say "or", so NormalEvents excludes the other common reasons instead.
const (
	WarningEvents = "type=Warning"
	NormalEvents  = "type=Normal,involvedObject.kind=Pod,reason!=Scheduled,reason!=Pulled,reason!=Created,reason!=Started"
)

// eventPulling shows that a pod has got past a failed mount or pull before its status does.
const eventPulling = "Pulling"

func latestEvent(events []corev1.Event, about types.UID, match func(*corev1.Event) bool) *corev1.Event {
	var latest *corev1.Event
	for i := range events {
		e := &events[i]
		if e.InvolvedObject.UID == about && match(e) && (latest == nil || !LastSeen(e).Before(LastSeen(latest))) {
			latest = e
		}
	}
	return latest
}

// LastSeen reads both the core and the events.k8s.io way of recording time.
func LastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

func firstSeen(e *corev1.Event) time.Time {
	return cmp.Or(e.FirstTimestamp.Time, e.EventTime.Time, LastSeen(e))
}
