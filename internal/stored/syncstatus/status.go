package syncstatus

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionType is the type of the condition.
const ConditionType = "SYNCHRONIZED"

// Status is the condition as it is stored.
type Status struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message"`
	ObservedGeneration int64                  `json:"observedGeneration,omitempty"`
	LastTransitionTime time.Time              `json:"lastTransitionTime,omitzero"`
	LastSyncTime       time.Time              `json:"lastSyncTime,omitzero"`
	LastSuccessTime    time.Time              `json:"lastSuccessTime,omitzero"`
	NextSyncTime       time.Time              `json:"nextSyncTime,omitzero"`
}

// Condition returns the standard part of s.
func (s Status) Condition() metav1.Condition {
	return metav1.Condition{
		Type:               ConditionType,
		Status:             s.Status,
		Reason:             s.Reason,
		Message:            s.Message,
		ObservedGeneration: s.ObservedGeneration,
		LastTransitionTime: metav1.NewTime(s.LastTransitionTime),
	}
}

// Marshal returns the stored form of s.
func Marshal(s Status) ([]byte, error) {
	s.Type = ConditionType
	// Whole seconds, so that a controller which rewrites the list as metav1.Condition changes nothing.
	s.LastTransitionTime = s.LastTransitionTime.UTC().Truncate(time.Second)
	s.LastSyncTime = s.LastSyncTime.UTC()
	s.LastSuccessTime = s.LastSuccessTime.UTC()
	s.NextSyncTime = s.NextSyncTime.UTC()
	data, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("encoding the %s condition: %w", ConditionType, err)
	}
	return data, nil
}

// Unmarshal reads the stored form. Its error is [ErrMalformed].
func Unmarshal(data []byte) (Status, error) {
	var s Status
	if err := json.Unmarshal(data, &s); err != nil {
		return Status{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if s.Type != ConditionType || s.Status == "" {
		return Status{}, fmt.Errorf("%w: it lacks its type or status", ErrMalformed)
	}
	return s, nil
}

// ErrMalformed marks a stored condition that cannot be read. The next sync replaces it.
var ErrMalformed = fmt.Errorf("the stored %s condition is malformed", ConditionType)
