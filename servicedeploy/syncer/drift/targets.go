package drift

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

// targets returns the URNs to update: the resources whose differences are not held, and their readiness
// markers, so that the update waits for the rollout. A marker is the child of its workload, or of the
// workload's component. Leaving one out is harmless: the next full update then does its wait.
func targets(differences []Difference, cluster plan) []string {
	var urns []string
	repaired, unready := map[string]bool{}, map[string]bool{}
	for _, d := range differences {
		switch parent := cluster[d.URN].parent; {
		case d.Held == "":
			urns = append(urns, d.URN)
			// A Stash whose parent is the stack belongs to the program, and is no marker.
			isStack := resource.URN(parent).IsValid() && resource.URN(parent).QualifiedType() == resource.RootStackType
			repaired[d.URN], repaired[parent] = true, !isStack
		case d.Kind != Added:
			unready[parent] = true
		}
	}
	for _, s := range cluster {
		if suspendedBy(s.live) != "" {
			unready[s.urn], unready[s.parent] = true, true
		}
	}
	for _, s := range cluster {
		if isRolloutMarker(s) && repaired[s.parent] && !unready[s.parent] {
			urns = append(urns, s.urn)
		}
	}
	slices.Sort(urns)
	return slices.Compact(urns)
}

// isRolloutMarker leaves out a marker that waits for SYNCHRONIZED, which may be waiting for this very repair.
// Only the marker's input says which condition it waits for: its type and parent are those of any other gate.
func isRolloutMarker(s step) bool {
	return s.resourceType == markerType && (s.op == apitype.OpSame || s.op == apitype.OpUpdate) &&
		stored.AwaitedCondition(text(s.live, "input")) != syncer.ConditionType
}
