package syncer

import (
	"slices"
	"strings"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/schedule"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncspec"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
)

// backoff is the wait after n failures in a row.
func backoff(n int) time.Duration {
	if n <= 0 {
		return 0
	}
	return min(firstBackoff<<min(n-1, 16), maxBackoff)
}

// timing is a valid spec with its defaults, and its schedule parsed.
type timing struct {
	Spec
	cron schedule.Schedule
}

func newTiming(spec Spec) (timing, error) {
	spec, err := syncspec.Resolve(spec)
	t := timing{Spec: spec}
	if err == nil && t.Schedule != "" {
		t.cron, err = schedule.Parse(t.Schedule, t.TimeZone)
	}
	return t, err
}

// after returns the regular time of the sync that follows one which ended at end.
func (t timing) after(end time.Time) time.Time {
	if t.Schedule != "" {
		return t.cron.Next(end)
	}
	return end.Add(t.Period)
}

// allows reports whether a regular sync can fall on the given time. With a period, any time can.
func (t timing) allows(at time.Time) bool {
	return t.Schedule == "" || strings.HasPrefix(t.Schedule, "@every") || t.cron.Next(at.Add(-time.Second)).Equal(at)
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
