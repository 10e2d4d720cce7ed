package syncspec

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit" // It seeds the property tests.
)

func TestParsePeriod(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "5m": 5 * time.Minute, "1h30m": 90 * time.Minute, "1.5h": 90 * time.Minute,
		"2d": 48 * time.Hour, "1d12h": 36 * time.Hour, ".5d": 12 * time.Hour, "250ms": 250 * time.Millisecond,
		"106751d": 106751 * 24 * time.Hour,
	} {
		got, err := ParsePeriod(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for want, texts := range map[string][]string{
		"not positive": {"0", "0s", "0d", "-5m", "-1d", "0.1ns"},
		"too long":     {"106752d", "106751d24h", "9999999999h", "99999999999999999999d"},
		"unreadable":   {"", "-", "5", "m", "d", "5 m", " 5m", "5m\n", "5mx", "1h2d", "1d-1h", "1w", "5M", "1e3s"},
	} {
		for _, text := range texts {
			_, err := ParsePeriod(text)
			require.ErrorContains(t, err, want, "%q", text)
		}
	}
}

func TestStoredFormat(t *testing.T) {
	got, err := Spec{Schedule: "@daily", TimeZone: "Asia/Tokyo", Policy: Apply}.Annotations("example.com")
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"example.com/enabled": "false", "example.com/schedule": "@daily",
		"example.com/time-zone": "Asia/Tokyo", "example.com/policy": "apply",
	}, got)
}

func TestDecodeDefaults(t *testing.T) {
	got, err := Decode(map[string]string{"example.com/enabled": "true", DefaultPrefix + "/owner": "me"}, "")
	require.NoError(t, err)
	require.Equal(t, Spec{Period: time.Minute, Policy: Observe}, got)

	got, err = Decode(map[string]string{DefaultPrefix + "/schedule": "@daily"}, "")
	require.NoError(t, err)
	require.Equal(t, Spec{Schedule: "@daily", TimeZone: "UTC", Policy: Observe}, got)
}

func TestDecodeRefuses(t *testing.T) {
	for want, annotations := range map[string]map[string]string{
		`p/enabled: "yes" is neither`:  {"p/enabled": "yes"},
		"p/period: the value is empty": {"p/period": ""},
		"not positive":                 {"p/period": "0s"},
		"keep one":                     {"p/period": "1m", "p/schedule": "@daily"},
		`"Mars/Olympus" is unknown`:    {"p/schedule": "@daily", "p/time-zone": "Mars/Olympus"},
		"without a schedule":           {"p/time-zone": "UTC"},
		`policy "Apply" is unknown`:    {"p/policy": "Apply"},
		`write "time-zone"`:            {"p/schedule": "@daily", "p/timeZone": "Asia/Tokyo"},
	} {
		got, err := Decode(annotations, "p")
		require.ErrorContains(t, err, want)
		require.Zero(t, got)
	}
}

func TestEncodeReportsEverythingAtOnce(t *testing.T) {
	_, err := Spec{Period: -1, Schedule: "never", Policy: "fix"}.Annotations("sync/")
	for _, want := range []string{"prefix", "negative", "keep one", "five fields", "policy"} {
		require.ErrorContains(t, err, want)
	}
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Spec{Enabled: rapid.Bool().Draw(t, "enabled"), Policy: rapid.SampledFrom([]Policy{"", Observe, Apply}).Draw(t, "policy")}
		if rapid.Bool().Draw(t, "cron") {
			s.Schedule, s.TimeZone = "*/5 * * * *", rapid.SampledFrom([]string{"", "Asia/Tokyo"}).Draw(t, "zone")
		} else {
			unit := rapid.SampledFrom([]int64{1, 1e9, 60e9, 3600e9}).Draw(t, "unit")
			s.Period = time.Duration(unit * rapid.Int64Range(0, math.MaxInt64/unit).Draw(t, "count"))
		}
		annotations, err := s.Annotations("")
		require.NoError(t, err)
		got, err := Decode(annotations, "")
		require.NoError(t, err)
		want, err := Resolve(s)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
