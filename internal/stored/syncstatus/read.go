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

// Read returns obj's SYNCHRONIZED status, from the object or from its record, with at most one request.
// found is false if it has none yet.
func Read(ctx context.Context, get Getter, obj *unstructured.Unstructured) (s Status, found bool, err error) {
	if IsRecord(obj) {
		s, err = fromRecord(obj)
		return s, err == nil, err
	}
	own, hasOwn, err := fromObject(obj)
	if err != nil || hasOwn && !own.NextSyncTime.IsZero() {
		return own, hasOwn, err
	}
	recorded, hasRecord, err := ReadRecord(ctx, get, RecordOf(obj))
	switch {
	case !hasOwn:
		return recorded, hasRecord, err
	case hasRecord && completes(recorded, own):
		return recorded, true, nil
	case err == nil || apierrors.IsForbidden(err) || errors.Is(err, ErrMalformed):
		return own, true, nil
	default:
		return Status{}, false, err
	}
}

// completes reports whether the record holds the same status as the object, whose schema may have dropped fields.
// A record that does not is stale.
func completes(recorded, own Status) bool {
	return recorded.Status == own.Status &&
		(own.Reason == "" || own.Reason == recorded.Reason) &&
		(own.ObservedGeneration == 0 || own.ObservedGeneration == recorded.ObservedGeneration) &&
		(own.LastTransitionTime.IsZero() || own.LastTransitionTime.Equal(recorded.LastTransitionTime))
}

// Conditions returns obj's status.conditions, with SYNCHRONIZED taken from wherever it is stored.
// It may read a ConfigMap, so use it only when SYNCHRONIZED is wanted.
func Conditions(ctx context.Context, get Getter, obj *unstructured.Unstructured) ([]metav1.Condition, error) {
	s, found, err := Read(ctx, get, obj)
	if err != nil {
		return nil, err
	}
	conditions := OtherConditions(obj)
	if found {
		conditions = append(conditions, s.Condition())
	}
	return conditions, nil
}

// HasCondition reports whether obj's own status.conditions has SYNCHRONIZED.
func HasCondition(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(conditionsOf(obj), func(fields map[string]any) bool { return fields["type"] == ConditionType })
}

// OtherConditions returns obj's status.conditions without SYNCHRONIZED.
func OtherConditions(obj *unstructured.Unstructured) []metav1.Condition {
	var conditions []metav1.Condition
	for _, fields := range conditionsOf(obj) {
		if fields["type"] != ConditionType {
			conditions = append(conditions, foreignCondition(fields))
		}
	}
	return conditions
}

// foreignCondition takes what it can, because other controllers' conditions come in many shapes.
func foreignCondition(fields map[string]any) metav1.Condition {
	text := func(key string) string {
		value, _ := fields[key].(string)
		return value
	}
	generation, _ := fields["observedGeneration"].(int64)
	changed, _ := time.Parse(time.RFC3339, text("lastTransitionTime"))
	return metav1.Condition{
		Type:               text("type"),
		Status:             metav1.ConditionStatus(text("status")),
		Reason:             text("reason"),
		Message:            text("message"),
		ObservedGeneration: generation,
		LastTransitionTime: metav1.NewTime(changed),
	}
}

func conditionsOf(obj *unstructured.Unstructured) []map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	list, _ := field.([]any)
	var conditions []map[string]any
	for _, entry := range list {
		if fields, ok := entry.(map[string]any); ok {
			conditions = append(conditions, fields)
		}
	}
	return conditions
}

func fromObject(obj *unstructured.Unstructured) (s Status, found bool, err error) {
	for _, fields := range conditionsOf(obj) {
		if fields["type"] != ConditionType {
			continue
		}
		data, err := json.Marshal(fields)
		if err == nil {
			s, err = Unmarshal(data)
		}
		if err != nil {
			return Status{}, false, fmt.Errorf("%s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
		return s, true, nil
	}
	return Status{}, false, nil
}
