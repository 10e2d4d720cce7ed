package syncer

import (
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncspec"
)

// DefaultPrefix starts the spec's annotations unless another prefix is given.
const DefaultPrefix = syncspec.DefaultPrefix

// Policy says whether a sync may change anything. The loop passes it on; the [Func] obeys it.
type Policy = syncspec.Policy

const (
	// Observe reports differences and changes nothing.
	Observe = syncspec.Observe
	// Apply repairs differences.
	Apply = syncspec.Apply
)

// Mode says what drives an item's syncs.
type Mode = syncspec.Mode

// The modes.
const (
	ModeDisabled = syncspec.ModeDisabled
	ModePeriod   = syncspec.ModePeriod
	ModeSchedule = syncspec.ModeSchedule
)

// Spec says when and how an item is synced. The zero value is disabled. [syncspec.Spec] describes it in full.
//
//	Enabled             turns syncing on
//	Period              the pause between two syncs: one minute, unless there is a Schedule
//	Schedule, TimeZone  cron as in a CronJob, and its IANA zone: UTC
//	Policy              Observe, or Apply
//
// Its method Annotations(prefix) returns the annotations that store it, and Mode says what drives it.
type Spec = syncspec.Spec

// ReadSpec reads a spec from an object's annotations and fills in its defaults.
// An empty prefix is [DefaultPrefix].
func ReadSpec(annotations map[string]string, prefix string) (Spec, error) {
	return syncspec.Decode(annotations, prefix)
}

// ParsePeriod reads a period as the annotation holds it: "30s", "1h30m", "1.5h" or "2d".
// A day is 24 hours. A period that is zero, negative or too long for a [time.Duration] is an error.
func ParsePeriod(text string) (time.Duration, error) {
	return syncspec.ParsePeriod(text)
}
