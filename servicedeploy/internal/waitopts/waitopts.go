// Package waitopts says what rollout.Options mean: which are valid, what they
// default to, and how several merge.
package waitopts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// The defaults, named after their fields.
const (
	DefaultTimeout           = 10 * time.Minute
	DefaultGrace             = 20 * time.Second
	DefaultSettle            = 5 * time.Second
	DefaultToleratedRestarts = 1
)

// Forever is a limit that is never reached.
const Forever time.Duration = math.MaxInt64

// none is rollout.None.
const none = -1

// Options converts to and from rollout.Options, which documents the fields.
type Options struct {
	Timeout, Grace, UnschedulableGrace, ProbeGrace, Settle time.Duration
	ToleratedRestarts                                      int
	KnownSecrets                                           map[string][]string
	Mask                                                   []string
	OnProgress                                             func(line string)
	OnLog                                                  func(pod, container, line string)
	OnWarning                                              func(line string)
	Soak                                                   time.Duration
}

// Limits is Options with the defaults filled in, and zero meaning zero.
type Limits struct {
	Timeout, Grace, UnschedulableGrace, ProbeGrace, Settle time.Duration
	ToleratedRestarts                                      int
	Soak                                                   time.Duration
}

// Limits resolves options that are valid.
func (o Options) Limits() Limits {
	return Limits{
		Timeout:            resolve(o.Timeout, DefaultTimeout, Forever),
		Grace:              resolve(o.Grace, DefaultGrace, 0),
		UnschedulableGrace: resolve(o.UnschedulableGrace, Forever, 0),
		ProbeGrace:         resolve(o.ProbeGrace, Forever, 0),
		Settle:             resolve(o.Settle, DefaultSettle, 0),
		ToleratedRestarts:  resolve(o.ToleratedRestarts, DefaultToleratedRestarts, 0),
		Soak:               resolve(o.Soak, 0, 0),
	}
}

func resolve[T int | time.Duration](value, byDefault, whenNone T) T {
	if value == none {
		return whenNone
	}
	return cmp.Or(value, byDefault)
}

// Validate returns every field's problem at once.
func (o Options) Validate() error {
	return errors.Join(
		check("Timeout", "duration", o.Timeout), check("Grace", "duration", o.Grace),
		check("UnschedulableGrace", "duration", o.UnschedulableGrace), check("ProbeGrace", "duration", o.ProbeGrace),
		check("Settle", "duration", o.Settle), check("ToleratedRestarts", "count", o.ToleratedRestarts), check("Soak", "duration", o.Soak))
}

func check[T int | time.Duration](field, unit string, value T) error {
	if value < none {
		return fmt.Errorf("set Options.%s to a positive %s, zero for the default or rollout.None, not %v", field, unit, value)
	}
	return nil
}

// MostLenient merges the options of services that share a pod. It keeps the
// larger of each limit, every value to mask, and the first of each callback.
// For Settle and Soak the larger is the stricter, so that no member's crash passes.
func MostLenient(a, b Options) Options {
	x, y := a.Limits(), b.Limits()
	takeIf(y.Timeout > x.Timeout, &a.Timeout, b.Timeout)
	takeIf(y.Grace > x.Grace, &a.Grace, b.Grace)
	takeIf(y.UnschedulableGrace > x.UnschedulableGrace, &a.UnschedulableGrace, b.UnschedulableGrace)
	takeIf(y.ProbeGrace > x.ProbeGrace, &a.ProbeGrace, b.ProbeGrace)
	takeIf(y.Settle > x.Settle, &a.Settle, b.Settle)
	takeIf(y.Soak > x.Soak, &a.Soak, b.Soak)
	takeIf(y.ToleratedRestarts > x.ToleratedRestarts, &a.ToleratedRestarts, b.ToleratedRestarts)
	takeIf(a.OnProgress == nil, &a.OnProgress, b.OnProgress)
	takeIf(a.OnLog == nil, &a.OnLog, b.OnLog)
	takeIf(a.OnWarning == nil, &a.OnWarning, b.OnWarning)

	known := map[string][]string{}
	maps.Copy(known, a.KnownSecrets)
	for name, values := range b.KnownSecrets {
		known[name] = slices.Concat(known[name], values)
	}
	a.KnownSecrets, a.Mask = known, slices.Concat(a.Mask, b.Mask)
	return a
}

func takeIf[T any](condition bool, field *T, value T) {
	if condition {
		*field = value
	}
}
