package verdict

import (
	"slices"
	"time"
)

// soaksPerStep is how many soaks fit between two steps forward, so that a disruption can restart one.
const soaksPerStep = 3

// progress notices a step forward: more pods done, or fewer left to remove, than ever before.
// Pods that flap or are replaced make no such step, so they cannot keep a wait going.
type progress struct {
	// restartedAt is from `kubectl rollout restart`, after which the counting starts anew.
	restartedAt          string
	mostDone, fewestLeft int
	// step is the time of the last step forward, or of the first look.
	step time.Time
	// until is Assessment.Progress.
	until time.Time
}

// note takes the number of pods that are ready or have succeeded, and of those that have yet to go.
func (p *progress) note(done, left int, now time.Time) {
	switch {
	case p.step.IsZero():
		p.mostDone, p.fewestLeft, p.step = done, left, now
	case done > p.mostDone || left < p.fewestLeft:
		p.mostDone, p.fewestLeft, p.step = max(done, p.mostDone), min(left, p.fewestLeft), now
		p.until = later(p.until, now)
	}
}

// hold counts a soak that lasts until end as progress, since a rollout can do nothing but wait for it.
func (p *progress) hold(end time.Time, soak time.Duration) {
	latest := p.step
	for range soaksPerStep {
		latest = latest.Add(soak) // A product could overflow.
	}
	if soak > 0 && end.After(p.step) {
		p.until = later(p.until, earlier(end, latest))
	}
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
