package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Condition identifies a condition on any object.
type Condition struct {
	// APIVersion, Kind and Name are required. Namespace is too, unless the kind
	// is cluster-scoped.
	APIVersion string
	Kind       string
	Namespace  string
	Name       string

	// UID, when set, keeps another object of the same name from answering, and
	// makes a missing object a failure. Without it, the object is waited for.
	UID types.UID

	// Generation, when set, is the oldest metadata.generation that is judged.
	Generation int64

	// Type is the condition's type, such as "Ready". It is required.
	Type string

	// Status is the status to wait for. The default is True.
	Status metav1.ConditionStatus

	// TrustUnknownGeneration accepts the condition from a controller that sets
	// no observedGeneration, although it may describe an older spec. By default
	// such a condition counts only until the spec is first changed.
	TrustUnknownGeneration bool
}

func (c Condition) validate() error {
	var errs []error
	notASegment := func(s string) bool { return s == "" || s == "." || s == ".." || strings.ContainsAny(s, "/%") }
	if gv, err := schema.ParseGroupVersion(c.APIVersion); err != nil || notASegment(gv.Version) || (gv.Group != "" && notASegment(gv.Group)) {
		errs = append(errs, fmt.Errorf(`set Condition.APIVersion to the like of "v1" or "cert-manager.io/v1", not %q`, c.APIVersion))
	}
	if c.Kind == "" {
		errs = append(errs, errors.New("set Condition.Kind to the object's kind"))
	}
	if c.Namespace != "" && len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		errs = append(errs, fmt.Errorf("set Condition.Namespace to the name of the object's namespace, not %q", c.Namespace))
	}
	if notASegment(c.Name) {
		errs = append(errs, fmt.Errorf("set Condition.Name to the object's name, not %q", c.Name))
	}
	if c.Generation < 0 {
		errs = append(errs, fmt.Errorf("set Condition.Generation to zero or more, not %d", c.Generation))
	}
	if c.Type == "" {
		errs = append(errs, errors.New(`set Condition.Type to the condition to wait for, such as "Ready"`))
	}
	switch c.Status {
	case "", metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown:
	default:
		errs = append(errs, fmt.Errorf("set Condition.Status to True, False or Unknown, not %q", c.Status))
	}
	return errors.Join(errs...)
}

// assess judges an object that exists. The status line that it returns holds
// text from the cluster.
func (c Condition) assess(object *unstructured.Unstructured, conditions []metav1.Condition, lim limits) assessment {
	if object.GetDeletionTimestamp() != nil {
		return failure(ReasonNotFound, beingDeleted)
	}
	generation := object.GetGeneration()
	if generation < c.Generation {
		return assessment{status: fmt.Sprintf("waiting for generation %d", c.Generation)}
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
		return assessment{status: status}
	}

	a := assessment{status: fmt.Sprintf("%s is %s", got.Type, got.Status)}
	// An observedGeneration that is not a number counts as none.
	ofStatus, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	observed := cmp.Or(got.ObservedGeneration, ofStatus)
	switch {
	case observed != 0 && observed < generation:
		a.status += fmt.Sprintf(" for generation %d, waiting for generation %d", observed, generation)
	case got.Status != cmp.Or(c.Status, metav1.ConditionTrue):
		for _, detail := range []string{got.Reason, got.Message} {
			if detail != "" {
				a.status += ": " + detail
			}
		}
	case observed == 0 && generation > 1 && !c.TrustUnknownGeneration:
		a.findings = []finding{{patience: lim.grace, Problem: Problem{
			Reason: ReasonUnknownGeneration,
			Message: fmt.Sprintf("the controller sets no observedGeneration, so the condition may be older than generation %d: "+
				"set Condition.TrustUnknownGeneration to accept it", generation),
		}}}
	default:
		a.ready = true
	}
	return a
}
