package verdict

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Condition is the part of rollout.Condition that decides a verdict.
type Condition struct {
	Generation             int64
	Type                   string
	Status                 metav1.ConditionStatus
	TrustUnknownGeneration bool
}

// Assess judges an object that exists.
func (c Condition) Assess(object *unstructured.Unstructured, conditions []metav1.Condition, grace time.Duration) Assessment {
	if object.GetDeletionTimestamp() != nil {
		return Failure(NotFound, beingDeleted)
	}
	generation := object.GetGeneration()
	if generation < c.Generation {
		return Assessment{Status: fmt.Sprintf("waiting for generation %d", c.Generation)}
	}
	got := meta.FindStatusCondition(conditions, c.Type)
	if got == nil {
		status := fmt.Sprintf("no %s condition yet", c.Type)
		var others []string
		for _, other := range conditions {
			others = append(others, other.Type)
		}
		if len(others) > 0 {
			status += ", only " + strings.Join(others, ", ")
		}
		return Assessment{Status: status}
	}

	a := Assessment{Status: fmt.Sprintf("%s is %s", got.Type, got.Status)}
	// An observedGeneration that is not a number counts as none.
	ofStatus, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	observed := cmp.Or(got.ObservedGeneration, ofStatus)
	switch {
	case observed != 0 && observed < generation:
		a.Status += fmt.Sprintf(" for generation %d, waiting for generation %d", observed, generation)
	case got.Status != cmp.Or(c.Status, metav1.ConditionTrue):
		a.StatusDetail = Join(got.Reason, got.Message)
	case observed == 0 && generation > 1 && !c.TrustUnknownGeneration:
		a.Findings = []Finding{{grace: grace,
			Reason: UnknownGeneration,
			Message: fmt.Sprintf("the controller sets no observedGeneration, so the condition may be older than generation %d: "+
				"set Condition.TrustUnknownGeneration to accept it", generation),
		}}
	default:
		a.Ready = true
	}
	return a
}
