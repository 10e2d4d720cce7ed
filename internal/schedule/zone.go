package schedule

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work in images without zone files.
)

const systemZoneDir = "/usr/share/zoneinfo"

// zoneName is Kubernetes' rule, plus the capital that starts each part of every IANA name. The capital
// keeps out files that only some machines have, such as "localtime" and "posix/Europe/Paris".
var zoneName = regexp.MustCompile(`^[A-Z][A-Za-z0-9._+-]{0,13}(/[A-Z][A-Za-z0-9._+-]{0,13})*$`)

// zones holds each *time.Location by name, so that many schedules share one copy.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if cached, ok := zones.Load(name); ok {
		return cached.(*time.Location), nil
	}
	if strings.EqualFold(name, "Local") {
		return nil, fmt.Errorf(`time zone %q differs from machine to machine: use an IANA name such as "Europe/Berlin"`, name)
	}
	if zoneName.MatchString(name) && !miscased(systemZoneDir, name) {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf(`time zone %q is unknown: use an IANA name such as "Europe/Berlin", with its exact capitals`, name)
}

// miscased reports whether dir has the zone only under other capitals. On a file system that ignores
// case, as macOS has, Go would load such a name and the API server would then refuse it.
func miscased(dir, name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return false
		}
		var exact, folded bool
		for _, entry := range entries {
			exact = exact || entry.Name() == part
			folded = folded || strings.EqualFold(entry.Name(), part)
		}
		if !exact {
			return folded
		}
		dir = filepath.Join(dir, part)
	}
	return false
}
