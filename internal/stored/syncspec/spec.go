package syncspec

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/schedule"
)

// Policy says whether a sync may change anything.
type Policy string

// The policies.
const (
	Observe Policy = "observe"
	Apply   Policy = "apply"
)

// DefaultPeriod applies to a spec with neither a period nor a schedule.
const DefaultPeriod = time.Minute

// Spec says when and how something is synced. A zero field takes its default.
type Spec struct {
	Enabled            bool
	Period             time.Duration
	Schedule, TimeZone string
	Policy             Policy
}

// Validate returns everything that is wrong with s, enabled or not.
func (s Spec) Validate() error {
	var errs []error
	if s.Period < 0 {
		errs = append(errs, fmt.Errorf("sync period %s is negative: use a positive one, such as 5m", s.Period))
	}
	if s.Period != 0 && s.Schedule != "" {
		errs = append(errs, errors.New("both a sync period and a sync schedule are set: keep one"))
	}
	if s.Schedule != "" {
		_, err := schedule.Parse(s.Schedule, s.TimeZone)
		errs = append(errs, err)
	} else if s.TimeZone != "" {
		errs = append(errs, fmt.Errorf("sync time zone %q is set without a schedule: add a schedule or remove the zone", s.TimeZone))
	}
	if s.Policy != "" && s.Policy != Observe && s.Policy != Apply {
		errs = append(errs, fmt.Errorf("sync policy %q is unknown: use %q or %q", s.Policy, Observe, Apply))
	}
	return errors.Join(errs...)
}

// WithDefaults returns s with its defaults filled in.
func (s Spec) WithDefaults() Spec {
	if s.Schedule == "" && s.Period == 0 {
		s.Period = DefaultPeriod
	}
	if s.Schedule != "" && s.TimeZone == "" {
		s.TimeZone = "UTC"
	}
	if s.Policy == "" {
		s.Policy = Observe
	}
	return s
}
