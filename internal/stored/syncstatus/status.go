package syncstatus

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionType is the type of the condition.
const ConditionType = "SYNCHRONIZED"

// Reason is syncer.Reason.
type Reason string

// Status is the condition as it is stored.
type Status struct {
	Type   string                 `json:"type"`
	Status metav1.ConditionStatus `json:"status"`
	Details
}

// Details has the fields of syncer.Status, so that each converts to the other.
type Details struct {
	Reason             Reason    `json:"reason"`
	Message            string    `json:"message"`
	ObservedGeneration int64     `json:"observedGeneration,omitempty"`
	LastTransition     time.Time `json:"lastTransitionTime,omitzero"`
	LastSync           time.Time `json:"lastSyncTime,omitzero"`
	LastSuccess        time.Time `json:"lastSuccessTime,omitzero"`
	NextSync           time.Time `json:"nextSyncTime,omitzero"`
}

// Marshal returns the stored form of s.
func Marshal(s Status) ([]byte, error) {
	s.Type = ConditionType
	// Whole seconds, so that a controller which rewrites the list as metav1.Condition changes nothing.
	s.LastTransition = s.LastTransition.UTC().Truncate(time.Second)
	s.LastSync, s.LastSuccess, s.NextSync = s.LastSync.UTC(), s.LastSuccess.UTC(), s.NextSync.UTC()
	return json.Marshal(s)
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
