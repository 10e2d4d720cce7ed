package schedule

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit" // It seeds the property tests.
)

func TestNext(t *testing.T) {
	for name, c := range map[string]struct {
		cron, zone, from string
		want             []string
	}{
		"UTC by default":       {"0 9 * * *", "", "2026-01-01T09:30:00+05:00", []string{"2026-01-01T09:00:00Z"}},
		"strictly after":       {"@hourly", "", "2026-01-01T09:00:00Z", []string{"2026-01-01T10:00:00Z"}},
		"zone":                 {"@daily", "Asia/Kolkata", "2026-01-01T00:00:00Z", []string{"2026-01-01T18:30:00Z"}},
		"every":                {"@every 90m", "", "2026-01-01T00:10:00Z", []string{"2026-01-01T01:40:00Z"}},
		"day of month or week": {"0 0 13 * fri", "", "2026-01-08T00:00:00Z", []string{"2026-01-09T00:00:00Z", "2026-01-13T00:00:00Z"}},
		"missing time skipped": {"30 2 * * *", "America/New_York", "2026-03-07T08:00:00Z", []string{"2026-03-09T06:30:00Z"}},
		"repeated time is twice": {
			"30 1 * * *", "America/New_York", "2026-11-01T00:00:00Z",
			[]string{"2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z", "2026-11-02T06:30:00Z"},
		},
		"change at midnight": {
			"0 6 * * SAT", "America/Santiago", "2026-09-05T00:00:00Z", []string{"2026-09-05T10:00:00Z", "2026-09-12T09:00:00Z"},
		},
		"end of a leap year": {"0 12 1 1 *", "Europe/Berlin", "2040-12-31T06:00:00Z", []string{"2041-01-01T11:00:00Z"}},
		"leap day over 2100": {"0 0 29 2 *", "", "2096-03-01T00:00:00Z", []string{"2104-02-29T00:00:00Z"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := Parse(c.cron, c.zone)
			require.NoError(t, err)
			at, err := time.Parse(time.RFC3339, c.from)
			require.NoError(t, err)
			for _, want := range c.want {
				at = s.Next(at)
				require.Equal(t, want, at.UTC().Format(time.RFC3339))
			}
		})
	}
	require.Zero(t, Schedule{}.Next(time.Now()))
}

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct{ cron, zone, want string }{
		{"", "", "is empty"},
		{"* * * * * *", "", "five fields"},
		{"60 * * * *", "", "above maximum"},
		{"* * * * 7", "", "above maximum"},
		{"@reboot", "", "unrecognized descriptor"},
		{"TZ=UTC", "", "holds a time zone"},
		{"CRON_TZ=UTC * * * * *", "", "holds a time zone"},
		{"0 0 30 2 *", "", "never fires"},
		{"0 0 31 4,6 *", "", "never fires"},
		{", * * * *", "", "never fires"},
		{"* * * , *", "", "never fires"},
		{"@daily", "Local", "differs from machine to machine"},
		{"@daily", "local", "differs from machine to machine"},
		{"@daily", "europe/berlin", "exact capitals"},
		{"@daily", "Europe/BERLIN", "exact capitals"},
		{"@daily", "Europe", "is unknown"},
		{"@daily", "Europe//Berlin", "is unknown"},
		{"@daily", "posixrules", "is unknown"},
		{"@daily", "Mars/Olympus", "is unknown"},
	} {
		_, err := Parse(c.cron, c.zone)
		require.ErrorContains(t, err, c.want, "%q in %q", c.cron, c.zone)
	}
}

func TestMiscased(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "Europe", "Berlin"), 0o750))
	require.True(t, miscased(dir, "Europe/BERLIN"))
	require.False(t, miscased(dir, "Europe/Berlin"))
	require.False(t, miscased(dir, "Europe/Paris"), "the linked database may still have it")
	require.False(t, miscased(filepath.Join(dir, "none"), "Europe/Berlin"))
}

// The CronJob controller puts the zone in front of the text and hands both to the parser. That goes wrong
// where clocks change at midnight or by half an hour, so those zones are left out.
func TestAgreesWithTheCronJobController(t *testing.T) {
	parts := rapid.SampledFrom([]string{"*", "*", "*", "?", "1", "2", "3", "*/2", "1-5", "2,6", "30", "0", "feb", ",", "*/0", "-", "TZ="})
	zones := rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "America/New_York", "Etc/GMT+5"})
	rapid.Check(t, func(t *rapid.T) {
		text, zone := strings.Join(rapid.SliceOfN(parts, 5, 5).Draw(t, "fields"), " "), zones.Draw(t, "zone")
		s, err := Parse(text, zone)
		theirs, theirErr := robfig.ParseStandard("TZ=" + zone + " " + text)
		if theirErr != nil {
			require.Error(t, err)
			return
		}
		if err != nil {
			require.ErrorContains(t, err, "never fires")
			return
		}
		from := time.Unix(rapid.Int64Range(1.75e9, 2e9).Draw(t, "from"), 0)
		require.Equal(t, theirs.Next(from), s.Next(from))
		require.True(t, s.Next(from).After(from))
	})
}

func TestAnyTextIsAScheduleOrAnError(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`(TZ=|CRON_TZ=|@every |@)?[0-9*,/? a-z-]{0,20}`))
	rapid.Check(t, func(t *rapid.T) {
		s, err := Parse(text.Draw(t, "cron"), rapid.OneOf(rapid.Just(""), rapid.String()).Draw(t, "zone"))
		require.Equal(t, err != nil, s.Next(time.Unix(1.8e9, 0)).IsZero())
	})
}
