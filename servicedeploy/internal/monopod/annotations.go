package monopod

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// contribution is one member's labels or annotations.
type contribution struct {
	member string
	values map[string]string
}

// agreed merges labels or annotations. A key that members disagree on is dropped or, with keep,
// renamed for each member, so that a change to any value still shows.
func (h *host) agreed(what string, contributions []contribution, keep bool) map[string]string {
	merged := map[string]string{}
	disputed := map[string]bool{}
	for _, c := range contributions {
		for key, value := range c.values {
			if earlier, set := merged[key]; set && earlier != value {
				disputed[key] = true
			}
			merged[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(disputed)) {
		delete(merged, key)
		var names []string
		for _, c := range contributions {
			if value, set := c.values[key]; set {
				names = append(names, c.member)
				if keep {
					merged[memberKey(c.member, key)] = value
				}
			}
		}
		h.warnf("%s give the %s %q different values, so the monopod does not have it", strings.Join(names, ", "), what, key)
	}
	return merged
}

func memberKey(member, key string) string {
	name := strings.ReplaceAll(key, "/", "_")
	if len(validation.IsQualifiedName(name)) > 0 {
		sum := sha256.Sum256([]byte(key))
		name = hex.EncodeToString(sum[:8])
	}
	return member + ".member.servicedeploy/" + name
}
