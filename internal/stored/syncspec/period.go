package syncspec

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

const number = `(?:\d+\.?\d*|\.\d+)`

// periodSyntax is Go's duration syntax without a sign, after an optional count of days.
var periodSyntax = regexp.MustCompile(`^(?:(` + number + `)d)?((?:` + number + `(?:ns|us|µs|μs|ms|s|m|h))*)$`)

// ParsePeriod reads a positive duration such as "30s", "1h30m", "1.5h" or "2d". A day is 24 hours.
func ParsePeriod(text string) (time.Duration, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	parts := periodSyntax.FindStringSubmatch(unsigned)
	if unsigned != "0" && (parts == nil || unsigned == "") {
		return 0, fmt.Errorf("sync period %q is unreadable: write numbers with units, such as 30s, 5m, 1h30m, 1.5h or 2d", text)
	}
	var period time.Duration
	if parts != nil && !negative {
		var ok bool
		if period, ok = sum(parts[1], parts[2]); !ok {
			return 0, fmt.Errorf("sync period %q is too long: keep it under 292 years", text)
		}
	}
	if period == 0 {
		return 0, fmt.Errorf("sync period %q is not positive: use one such as 5m, or disable syncing", text)
	}
	return period, nil
}

// sum adds a count of days to a Go duration. Both are well formed or empty, so only overflow fails.
func sum(days, rest string) (time.Duration, bool) {
	hours, err := time.ParseDuration("0" + days + "h")
	if err != nil || hours > math.MaxInt64/24 {
		return 0, false
	}
	tail, err := time.ParseDuration("0s" + rest)
	if err != nil || tail > math.MaxInt64-24*hours {
		return 0, false
	}
	return 24*hours + tail, true
}

// formatPeriod is Duration.String without trailing zero units: "5m", not "5m0s".
func formatPeriod(period time.Duration) string {
	text := period.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
