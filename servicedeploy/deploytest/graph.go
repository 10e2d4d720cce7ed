package deploytest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const markerType = "pulumi:index:Stash"

// WaitsFor reports whether the workload with the Pulumi name dependent is held back, directly or
// not, until the service, Job, group or gate named other is done. It fails the test if there is no
// such workload or gate, so that a mistyped name cannot pass.
func (s *Stack) WaitsFor(t testing.TB, dependent, other string) bool {
	t.Helper()
	resources := map[string]Resource{}
	var queue, gates []string
	for _, record := range s.orEmpty().records {
		resources[record.URN] = record.Resource
		if record.Name == dependent && record.object != nil &&
			slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"}, record.object.GetKind()) {
			queue = append(queue, record.URN)
		}
		if record.Name == other && record.Type == markerType {
			gates = append(gates, record.URN)
		}
	}
	if len(queue) == 0 || len(gates) == 0 {
		t.Fatalf("the program has %d workloads named %q and %d gates named %q; a member of a monopod has its group's workload",
			len(queue), dependent, len(gates), other)
	}
	for i := 0; i < len(queue); i++ {
		for _, urn := range resources[queue[i]].Dependencies {
			if !slices.Contains(queue, urn) {
				queue = append(queue, urn)
			}
		}
	}
	return slices.ContainsFunc(gates, func(urn string) bool { return slices.Contains(queue, urn) })
}

// Identities lists what Pulumi and Kubernetes know each resource by: every URN, and then every
// object's kind, name and selector. Keep it in a golden file, where a changed line warns of a
// replacement.
func (s *Stack) Identities() string {
	var list strings.Builder
	for _, resource := range s.Resources() {
		fmt.Fprintln(&list, resource.URN)
	}
	for _, record := range s.objects("") {
		fmt.Fprint(&list, record.object.GetKind(), " ", record.path())
		if selector, found, _ := unstructured.NestedFieldNoCopy(record.object.Object, "spec", "selector"); found {
			encoded, _ := json.Marshal(selector) // It came from JSON.
			fmt.Fprintf(&list, " %s", encoded)
		}
		fmt.Fprintln(&list)
	}
	return list.String()
}
