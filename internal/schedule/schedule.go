package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	robfig "github.com/robfig/cron/v3"
)

const syntaxHint = `write five fields (minute, hour, day of month, month, day of week) such as "30 2 * * 1-5", ` +
	`or a descriptor such as "@daily"`

// Schedule is a cron schedule in a time zone. The zero value never fires.
type Schedule struct {
	cron robfig.Schedule
}

// Parse reads five-field cron or a descriptor such as "@daily". An empty timeZone is UTC.
// It refuses what Kubernetes refuses, and schedules that Kubernetes accepts but never runs.
func Parse(cron, timeZone string) (Schedule, error) {
	parsed, cronErr := parseCron(cron)
	zone, zoneErr := loadZone(timeZone)
	if err := errors.Join(cronErr, zoneErr); err != nil {
		return Schedule{}, err
	}
	if fields, ok := parsed.(*robfig.SpecSchedule); ok {
		fields.Location = zone
	}
	return Schedule{cron: parsed}, nil
}

// Next returns the first firing after t, in t's location.
func (s Schedule) Next(t time.Time) time.Time {
	fields, ok := s.cron.(*robfig.SpecSchedule)
	switch {
	case s.cron == nil:
		return time.Time{}
	case !ok:
		return s.cron.Next(t)
	}
	// The parser can skip the right day or hour where clocks change, so search each span with a fixed UTC offset by itself.
	for after := t; ; {
		local := after.Add(time.Second).In(fields.Location)
		_, end := local.ZoneBounds()
		if !end.IsZero() && !end.After(local) {
			end = local.Add(time.Hour) // On the last day of a leap year, ZoneBounds can return an end that has passed.
		}
		fixed := *fields
		fixed.Location = time.FixedZone(local.Zone())
		if next := nextAtOneOffset(&fixed, after); end.IsZero() || next.Before(end) {
			return next.In(t.Location())
		}
		after = end.Add(-time.Second)
	}
}

func nextAtOneOffset(fields *robfig.SpecSchedule, t time.Time) time.Time {
	if next := fields.Next(t); !next.IsZero() {
		return next
	}
	// The parser looks five years ahead, and leap days can be eight apart.
	return fields.Next(t.AddDate(4, 0, 0))
}

// Warning says how a valid schedule may surprise its author, or is empty.
func Warning(cron string) string {
	const unrestricted = 1 << 63 // The parser's mark for a star.
	parsed, _ := parseCron(cron)
	if fields, ok := parsed.(*robfig.SpecSchedule); ok && (fields.Dom|fields.Dow)&unrestricted == 0 {
		return fmt.Sprintf("schedule %q restricts both the day of the month and the weekday, so it fires when either matches; "+
			"if you meant both, make one a * and check the other in the program", cron)
	}
	return ""
}

func parseCron(text string) (robfig.Schedule, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the schedule is empty: " + syntaxHint)
	}
	// This comes first because the parser panics on a zone with nothing after it.
	if strings.Contains(text, "TZ") {
		return nil, fmt.Errorf("schedule %q holds a time zone: remove TZ= or CRON_TZ= and set the time zone on its own", text)
	}
	parsed, err := robfig.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf("schedule %q is not valid (%w): %s", text, err, syntaxHint)
	}
	if fields, ok := parsed.(*robfig.SpecSchedule); ok && !fires(fields) {
		return nil, fmt.Errorf("schedule %q never fires: give every field a value, and choose a day that the month has", text)
	}
	return parsed, nil
}

func fires(s *robfig.SpecSchedule) bool {
	// A field of only commas parses as empty, and searching for it takes millions of steps.
	if s.Minute == 0 || s.Hour == 0 {
		return false
	}
	// A fixed start just before a leap year keeps the answer independent of today's date.
	return !s.Next(time.Date(2023, time.December, 31, 0, 0, 0, 0, time.UTC)).IsZero()
}
