package drift

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// addedEntries returns the paths of list entries under spec that kubectl owns and the program lacks.
// The provider compares only what the program sets, so it misses "kubectl set env". Other field managers
// are controllers, and adding entries is their job.
func addedEntries(s step) []string {
	if s.desired == nil {
		return nil
	}
	var paths []string
	for _, entry := range managedFields(s.live) {
		if strings.HasPrefix(text(entry, "manager"), "kubectl") {
			paths = append(paths, addedUnder("spec", field(entry, "fieldsV1", "f:spec"), s.live["spec"], s.desired["spec"])...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// removesAdded reports whether the step removes added entries. Before it updates an object, the provider
// takes over kubectl's fields, except for a Patch resource.
func removesAdded(s step) bool {
	return s.op == apitype.OpUpdate && !strings.HasSuffix(s.resourceType, "Patch")
}

// addedUnder walks a managed-fields set, in which "f:<name>" is a field and "k:<json>" is a list entry's key.
// Paths give an entry by its index, because its key is a value.
func addedUnder(path string, owned, live, desired any) []string {
	if opaque(desired) {
		return nil
	}
	var paths []string
	set, _ := owned.(map[string]any)
	for member, inner := range set {
		if name, ok := strings.CutPrefix(member, "f:"); ok {
			paths = append(paths, addedUnder(path+"."+name, inner, field(live, name), field(desired, name))...)
			continue
		}
		var key map[string]any
		if encoded, ok := strings.CutPrefix(member, "k:"); !ok || json.Unmarshal([]byte(encoded), &key) != nil {
			continue
		}
		at := entryIndex(live, key)
		if at < 0 {
			continue
		}
		entryPath := fmt.Sprintf("%s[%d]", path, at)
		if desiredAt := entryIndex(desired, key); desiredAt >= 0 {
			paths = append(paths, addedUnder(entryPath, inner, child(live, at), child(desired, desiredAt))...)
		} else {
			paths = append(paths, entryPath)
		}
	}
	return paths
}

// entryIndex returns the index of the entry of list that has key, or -1. An entry may lack a part of the
// key, because the server defaults some, such as a port's protocol.
func entryIndex(list any, key map[string]any) int {
	entries, _ := list.([]any)
	return slices.IndexFunc(entries, func(entry any) bool {
		for name, want := range key {
			if got := field(entry, name); got != nil && !opaque(got) && !reflect.DeepEqual(got, want) {
				return false
			}
		}
		return true
	})
}
