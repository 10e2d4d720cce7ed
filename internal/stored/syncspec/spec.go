package syncspec

import (
	"cmp"
	"errors"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/schedule"
)

// Policy says whether a sync may change anything.
type Policy string

// The policies.
const (
	Observe Policy = "observe"
	Apply   Policy = "apply"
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

// Resolve returns s with its defaults filled in, and everything that is wrong with it, enabled or not.
func Resolve(s Spec) (Spec, error) {
	s.Policy = cmp.Or(s.Policy, Observe)
	err := errors.Join(
		invalid.If(s.Period < 0, "sync period %s is negative: use a positive one, such as 5m", s.Period),
		invalid.If(s.Period != 0 && s.Schedule != "", "both a sync period and a sync schedule are set: keep one"),
		invalid.If(s.TimeZone != "" && s.Schedule == "",
			"sync time zone %q is set without a schedule: add a schedule or remove the zone", s.TimeZone),
		invalid.If(s.Policy != Observe && s.Policy != Apply, "sync policy %q is unknown: use %q or %q", s.Policy, Observe, Apply))
	if s.Schedule == "" {
		s.Period = cmp.Or(s.Period, time.Minute)
		return s, err
	}
	s.TimeZone = cmp.Or(s.TimeZone, "UTC")
	_, cronErr := schedule.Parse(s.Schedule, s.TimeZone)
	return s, errors.Join(err, cronErr)
}
