package syncer

import (
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncspec"
)

// DefaultPrefix starts the spec's annotations unless another prefix is given.
const DefaultPrefix = syncspec.DefaultPrefix

// Policy says whether a sync may change anything. The loop passes it on; the [Func] obeys it.
type Policy string

const (
	// Observe reports differences and changes nothing.
	Observe Policy = "observe"
	// Apply repairs differences.
	Apply Policy = "apply"
)

// Mode says what drives an item's syncs.
type Mode string

// The modes.
const (
	ModeDisabled Mode = "disabled"
	ModePeriod   Mode = "period"
	ModeSchedule Mode = "schedule"
)

// Spec says when and how an item is synced. The zero value is disabled.
type Spec struct {
	// Enabled turns syncing on. Annotation: <prefix>/enabled.
	Enabled bool
	// Period is the pause from the end of one sync to the start of the next. It cannot be set with
	// Schedule, and is one minute if neither is set. Annotation: <prefix>/period.
	Period time.Duration
	// Schedule is five-field cron or a descriptor such as "@daily", as in a CronJob.
	// Annotation: <prefix>/schedule.
	Schedule string
	// TimeZone is the IANA zone of Schedule. The default is UTC. Annotation: <prefix>/time-zone.
	TimeZone string
	// Policy is Observe by default. Annotation: <prefix>/policy.
	Policy Policy
}

// ReadSpec reads a spec from an object's annotations and fills in its defaults.
// An empty prefix is [DefaultPrefix].
func ReadSpec(annotations map[string]string, prefix string) (Spec, error) {
	s, err := syncspec.Decode(annotations, prefix)
	return publicSpec(s), err
}

// Annotations returns the annotations that store s, or everything that is wrong with it.
// An empty prefix is [DefaultPrefix].
func (s Spec) Annotations(prefix string) (map[string]string, error) {
	return syncspec.Encode(s.stored(), prefix)
}

// Mode says whether s is disabled, or runs on a period or on a schedule.
func (s Spec) Mode() Mode {
	switch {
	case !s.Enabled:
		return ModeDisabled
	case s.Schedule != "":
		return ModeSchedule
	default:
		return ModePeriod
	}
}

// ParsePeriod reads a period as the annotation holds it: "30s", "1h30m", "1.5h" or "2d".
// A day is 24 hours. A period that is zero, negative or too long for a [time.Duration] is an error.
func ParsePeriod(text string) (time.Duration, error) {
	return syncspec.ParsePeriod(text)
}

func (s Spec) stored() syncspec.Spec {
	return syncspec.Spec{Enabled: s.Enabled, Period: s.Period, Schedule: s.Schedule, TimeZone: s.TimeZone, Policy: syncspec.Policy(s.Policy)}
}

func publicSpec(s syncspec.Spec) Spec {
	return Spec{Enabled: s.Enabled, Period: s.Period, Schedule: s.Schedule, TimeZone: s.TimeZone, Policy: Policy(s.Policy)}
}
