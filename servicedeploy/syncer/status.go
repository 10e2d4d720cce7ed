package syncer

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
)

// ConditionType is the type of the condition that holds a [Status].
const ConditionType = syncstatus.ConditionType

// Reason says why the condition is True or False.
type Reason = syncstatus.Reason

const (
	// ReasonSucceeded is the only reason with which the condition is True.
	ReasonSucceeded Reason = "Succeeded"
	// ReasonSyncing means that a sync has started and not ended.
	ReasonSyncing Reason = "Syncing"
	// ReasonFailed means that the last sync returned an error, panicked or was interrupted.
	ReasonFailed Reason = "Failed"
	// ReasonOutOfSync means that the last sync returned [ErrOutOfSync].
	ReasonOutOfSync Reason = "OutOfSync"
	// ReasonPostponed means that a sync is due, but the item is provisioning or returned [ErrPostponed].
	ReasonPostponed Reason = "Postponed"
	// ReasonDisabled means that syncing was turned off.
	ReasonDisabled Reason = "Disabled"
	// ReasonInvalidSpec means that the object's annotations cannot be read. The message says why.
	ReasonInvalidSpec Reason = "InvalidSpec"
)

// Status is the SYNCHRONIZED condition. The zero value means that there is none yet.
type Status struct {
	Reason  Reason
	Message string
	// ObservedGeneration is the object's generation when the sync started. It is 0 for an item that is
	// no object, and for kinds that keep no generation.
	ObservedGeneration int64
	// LastTransition is when the condition last changed between True and False.
	LastTransition time.Time
	// LastSync is when the last attempt ended, whatever its outcome.
	LastSync time.Time
	// LastSuccess is when the last successful sync ended.
	LastSuccess time.Time
	// NextSync is when the next sync is due, or the running one was. It is zero if none is planned.
	NextSync time.Time
}

// Synchronized reports whether the condition is True. For an object, also compare ObservedGeneration.
func (s Status) Synchronized() bool {
	return s.Reason == ReasonSucceeded
}

// UntilNext returns the time from now to the next sync, which is 0 once it has lapsed.
// planned is false if there is no next sync.
func (s Status) UntilNext(now time.Time) (wait time.Duration, planned bool) {
	if s.NextSync.IsZero() {
		return 0, false
	}
	return max(s.NextSync.Sub(now), 0), true
}

// Lapsed reports whether the time of the next sync has come and that sync has not ended.
// A status that stays lapsed means that no loop is running, or that it cannot keep up.
func (s Status) Lapsed(now time.Time) bool {
	wait, planned := s.UntilNext(now)
	return planned && wait == 0
}

// ReadStatus returns obj's status from wherever it is stored, or the zero Status if it has none.
func ReadStatus(ctx context.Context, client dynamic.Interface, obj *unstructured.Unstructured) (Status, error) {
	if client == nil || obj == nil {
		return Status{}, errors.New("reading a sync status needs a client and an object: pass both")
	}
	s, err := syncstatus.Read(ctx, syncstatus.Through(client), obj)
	return publicStatus(s), err
}

// with returns s with another reason.
func (s Status) with(reason Reason, message string, now time.Time) Status {
	if s.LastTransition.IsZero() || s.Synchronized() != (reason == ReasonSucceeded) {
		s.LastTransition = now
	}
	s.Reason, s.Message = reason, message
	return s
}

func (s Status) stored() syncstatus.Status {
	status := metav1.ConditionFalse
	if s.Synchronized() {
		status = metav1.ConditionTrue
	}
	return syncstatus.Status{Status: status, Details: syncstatus.Details(s)}
}

func publicStatus(s syncstatus.Status) Status {
	if s.Reason == ReasonSucceeded && s.Status != metav1.ConditionTrue {
		s.Reason = ReasonFailed // Someone set it to False by hand, and that must not read as True.
	}
	return Status(s.Details)
}
