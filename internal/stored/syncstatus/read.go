package syncstatus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// overdueAfter is how late a sync may be before the outcome of the last one stops counting.
const overdueAfter = time.Minute

// Read returns obj's SYNCHRONIZED status, from the object or from its record, with at most one request.
// It returns the zero Status if there is none yet.
func Read(ctx context.Context, get Getter, obj *unstructured.Unstructured) (Status, error) {
	if isRecord(obj) {
		return fromRecord(obj)
	}
	own, err := fromObject(obj)
	if err != nil || !own.NextSync.IsZero() {
		return own, err
	}
	recorded, err := ReadRecord(ctx, get, RecordOf(obj))
	switch {
	case own == Status{} || completes(recorded, own):
		return recorded, err
	case err == nil || apierrors.IsForbidden(err) || errors.Is(err, ErrMalformed):
		return own, nil
	default:
		return Status{}, err
	}
}

// completes reports whether the record holds the same status as the object, whose schema may have dropped fields.
// A record that does not is stale.
func completes(recorded, own Status) bool {
	return recorded.Status == own.Status &&
		(own.Reason == "" || own.Reason == recorded.Reason) &&
		(own.ObservedGeneration == 0 || own.ObservedGeneration == recorded.ObservedGeneration) &&
		(own.LastTransition.IsZero() || own.LastTransition.Equal(recorded.LastTransition))
}

// Conditions returns obj's status.conditions, with SYNCHRONIZED taken from wherever it is stored.
// It may read a ConfigMap, so use it only when SYNCHRONIZED is wanted. A malformed status counts as none.
func Conditions(ctx context.Context, get Getter, obj *unstructured.Unstructured, now time.Time) ([]metav1.Condition, error) {
	s, err := Read(ctx, get, obj)
	if s == (Status{}) && (err == nil || errors.Is(err, ErrMalformed)) {
		return OtherConditions(obj), nil
	}
	c := metav1.Condition{Type: ConditionType, Status: s.Status, Reason: string(s.Reason), Message: s.Message}
	c.ObservedGeneration = s.ObservedGeneration
	// A loop that has died leaves its last True behind, so an overdue one must not count.
	if s.Status == metav1.ConditionTrue && !s.NextSync.IsZero() && now.Sub(s.NextSync) > overdueAfter {
		c.Status, c.Reason = metav1.ConditionUnknown, "Overdue"
		c.Message = "the next sync was due at " + s.NextSync.Format(time.RFC3339) + ": check that the sync loop is running"
	}
	return append(OtherConditions(obj), c), err
}

// HasCondition reports whether obj's own status.conditions has SYNCHRONIZED.
func HasCondition(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(conditionsOf(obj), isOurs)
}

// OtherConditions returns obj's status.conditions without SYNCHRONIZED and without their times.
// It skips fields of the wrong type, because other controllers' conditions come in many shapes.
func OtherConditions(obj *unstructured.Unstructured) (conditions []metav1.Condition) {
	for _, entry := range conditionsOf(obj) {
		var c metav1.Condition
		if fields, ok := entry.(map[string]any); ok && !isOurs(entry) {
			status, _ := fields["status"].(string)
			c.Status = metav1.ConditionStatus(status)
			c.Type, _ = fields["type"].(string)
			c.Reason, _ = fields["reason"].(string)
			c.Message, _ = fields["message"].(string)
			c.ObservedGeneration, _ = fields["observedGeneration"].(int64)
			conditions = append(conditions, c)
		}
	}
	return conditions
}

func conditionsOf(obj *unstructured.Unstructured) []any {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	list, _ := field.([]any)
	return list
}

func isOurs(condition any) bool {
	fields, _ := condition.(map[string]any)
	return fields["type"] == ConditionType
}

// fromObject returns the zero Status if obj's own conditions have none.
func fromObject(obj *unstructured.Unstructured) (s Status, err error) {
	conditions := conditionsOf(obj)
	if at := slices.IndexFunc(conditions, isOurs); at >= 0 {
		data, _ := json.Marshal(conditions[at]) // It was decoded from JSON.
		if s, err = Unmarshal(data); err != nil {
			err = fmt.Errorf("%s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return s, err
}
