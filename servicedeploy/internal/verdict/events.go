package verdict

import (
	"strings"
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
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case !e.LastTimestamp.IsZero():
		return e.LastTimestamp.Time
	case !e.EventTime.IsZero():
		return e.EventTime.Time
	default:
		return e.CreationTimestamp.Time
	}
}

func firstSeen(e *corev1.Event) time.Time {
	switch {
	case !e.FirstTimestamp.IsZero():
		return e.FirstTimestamp.Time
	case !e.EventTime.IsZero():
		return e.EventTime.Time
	default:
		return LastSeen(e)
	}
}

// eventContainer reads the name out of "spec.containers{name}".
func eventContainer(e *corev1.Event) string {
	_, name, _ := strings.Cut(e.InvolvedObject.FieldPath, "{")
	return strings.TrimSuffix(name, "}")
}
