package schedule

import (
	"archive/zip"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// allZones lists the database that comes with Go.
func allZones(t *testing.T) (names []string) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	database, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	require.NoError(t, err)
	defer database.Close()
	for _, file := range database.File {
		names = append(names, file.Name)
	}
	require.Greater(t, len(names), 400)
	return names
}

// Around each change of the clocks, the firings are exactly the quarter hours that the expression describes.
func TestEveryFiringMatchesItsExpressionInEveryZone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range allZones(t) {
		zone, err := loadZone(name)
		require.NoError(t, err)
		change := time.Date(2026+random.IntN(8), time.January, 1, 0, 0, 0, 0, time.UTC)
		for range 4 {
			if _, end := change.In(zone).ZoneBounds(); !end.IsZero() {
				change = end
			}
			near := change.Add(time.Duration(random.IntN(3)-1) * 24 * time.Hour).In(zone)
			minute, hour := 15*random.IntN(4), []int{0, 1, 2, 3, 6, 23}[random.IntN(6)]
			cron := fmt.Sprintf("%d %d * * %d", minute, hour, near.Weekday())
			onDay := func(at time.Time) bool { return at.Weekday() == near.Weekday() }
			if random.IntN(2) == 0 {
				cron = fmt.Sprintf("%d %d %d * *", minute, hour, near.Day())
				onDay = func(at time.Time) bool { return at.Day() == near.Day() }
			}
			s, err := Parse(cron, name)
			require.NoError(t, err)
			from, until := change.Truncate(time.Hour).Add(-72*time.Hour), change.Add(72*time.Hour)
			var want, got []int64
			for at := from.Add(15 * time.Minute).In(zone); at.Before(until); at = at.Add(15 * time.Minute) {
				if onDay(at) && at.Hour() == hour && at.Minute() == minute {
					want = append(want, at.Unix())
				}
			}
			for at := s.Next(from); at.Before(until); at = s.Next(at) {
				got = append(got, at.Unix())
			}
			require.Equal(t, want, got, "%q in %s around %s", cron, name, change)
		}
	}
}

func TestWarning(t *testing.T) {
	for cron, warns := range map[string]bool{
		"0 0 1-7 * MON": true, "0 0 */2 * 1": true, "0 0 1 * *": false, "0 0 ? * 1": false, "@weekly": false, "@every 1h": false, "": false,
	} {
		require.Equal(t, warns, Warning(cron) != "", cron)
	}
}
