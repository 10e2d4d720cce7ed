package syncer

import (
	"errors"
	"strings"
	"time"
)

const (
	maxMessageBytes    = 4096
	interruptedMessage = "the loop stopped during the sync"
)

var errInterrupted = errors.New(interruptedMessage)

// progress is one item's state machine. It does no I/O and reads no clock.
type progress struct {
	status Status
	// timing is the one that status.NextSync was planned with. It is zero until the first plan.
	timing timing
	// retries counts failures and postponements in a row.
	retries int
	// changes counts syncs in a row that a new generation brought forward. It slows down a Func that
	// changes its own object every time.
	changes int
	ended   time.Time
}

// stop records that no sync is planned.
func (p *progress) stop(reason Reason, message string, generation int64, now time.Time) {
	*p = progress{status: p.status.with(reason, asMessage(message), now)}
	p.status.ObservedGeneration = generation
	p.status.NextSync = time.Time{}
}

// plan brings status.NextSync up to date with the item's timing and generation.
func (p *progress) plan(t timing, generation int64, opts Options, now time.Time) {
	previous := p.timing.Spec
	p.timing = t
	started := previous != Spec{}
	switch {
	case !started:
		p.resume(opts.SkipMissed, now)
	case previous.Period != t.Period || previous.Schedule != t.Schedule || previous.TimeZone != t.TimeZone:
		p.reschedule(now)
	}
	if opts.IgnoreChanges {
		return
	}
	// An item that was out of sync before a restart may have been under observe then, so repair it now.
	unrepaired := !started && t.Policy == Apply && p.status.Reason == ReasonOutOfSync
	if unrepaired || started && previous.Policy != t.Policy {
		p.status.NextSync = earliest(p.status.NextSync, now)
	}
	if generation != p.status.ObservedGeneration {
		p.status.NextSync = earliest(p.status.NextSync, latest(p.ended.Add(backoff(p.changes)), now))
	}
}

// resume plans the first sync after a start, from the stored status.
func (p *progress) resume(skipMissed bool, now time.Time) {
	s := &p.status
	if s.Reason == ReasonSyncing {
		*s = s.with(ReasonFailed, interruptedMessage, now)
	}
	if s.Synchronized() && s.NextSync.IsZero() && !s.LastTransition.IsZero() {
		// Another controller rewrote the condition without our fields. It turned True when a sync ended.
		s.LastSync, s.LastSuccess = s.LastTransition, s.LastTransition
		s.NextSync = p.timing.after(s.LastSync)
	}
	regular := p.timing.after(now)
	switch {
	case s.NextSync.IsZero():
		s.NextSync = now
	case s.NextSync.Before(now):
		if skipMissed && p.timing.Schedule != "" {
			s.NextSync = regular
		}
	case regular.Before(s.NextSync), p.settled() && !p.timing.allows(s.NextSync):
		s.NextSync = regular // The spec changed while no loop was running.
	}
}

// reschedule follows a change of period or schedule. It never delays a pending retry.
func (p *progress) reschedule(now time.Time) {
	next := p.timing.after(now)
	if p.timing.Schedule == "" {
		next = latest(p.timing.after(p.status.LastSync), now)
	}
	if !p.settled() {
		next = earliest(next, p.status.NextSync)
	}
	p.status.NextSync = next
}

// settled reports whether the last sync ran to its end, so that no retry is pending.
func (p *progress) settled() bool {
	return p.status.Reason == ReasonSucceeded || p.status.Reason == ReasonOutOfSync
}

// postpone records that a due sync must wait. NextSync stays lapsed, so the sync is not lost.
func (p *progress) postpone(why string, generation int64, now time.Time) {
	p.status = p.status.with(ReasonPostponed, why, now)
	p.status.ObservedGeneration = generation
}

func (p *progress) start(generation int64, now time.Time) {
	soonAfter := now.Sub(p.ended) <= 2*backoff(max(p.changes, 1))
	if generation != p.status.ObservedGeneration && soonAfter {
		p.changes++
	} else {
		p.changes = 0
	}
	p.status = p.status.with(ReasonSyncing, "a sync is running", now)
	p.status.ObservedGeneration = generation
}

func (p *progress) finish(err error, now time.Time) {
	p.ended = now
	reason, message := outcome(err)
	p.status = p.status.with(reason, message, now)
	if reason != ReasonPostponed {
		p.status.LastSync = now
	}
	if reason == ReasonSucceeded {
		p.status.LastSuccess = now
	}
	switch {
	case p.settled():
		p.retries = 0
		p.status.NextSync = p.timing.after(now)
	case errors.Is(err, errInterrupted):
		// NextSync stays lapsed, so the next loop finds a missed run.
	default:
		p.retries++
		p.status.NextSync = earliest(now.Add(backoff(p.retries)), p.timing.after(now))
	}
}

func outcome(err error) (Reason, string) {
	switch {
	case err == nil:
		return ReasonSucceeded, "the last sync succeeded"
	case errors.Is(err, ErrPostponed):
		return ReasonPostponed, asMessage(err.Error())
	case errors.Is(err, ErrOutOfSync):
		return ReasonOutOfSync, asMessage(err.Error())
	default:
		return ReasonFailed, asMessage(err.Error())
	}
}

// asMessage cuts a text to a size and an encoding that the API server stores unchanged.
func asMessage(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "..."
	}
	return strings.ToValidUTF8(message, "")
}
