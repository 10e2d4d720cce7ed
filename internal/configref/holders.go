package configref

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// keptRevisions is how many of a workload's newest revisions keep their versions.
const keptRevisions = 3

// user is an object of any kind that can name versions.
type user struct {
	metav1.PartialObjectMetadata
	Spec   map[string]any
	Status struct{ CurrentRevision string }
	// Data is a ControllerRevision's template, or the data of a ConfigMap.
	Data     map[string]any
	Revision int64
}

// names returns the versions that u names.
func (u *user) names() []Version {
	if u.Kind != string(KindConfigMap) {
		return References([]any{u.Spec, u.Data})
	}
	// A workload's history keeps what its last good release needs, since a rollback goes to that.
	var history stored.History
	text, _ := u.Data[stored.HistoryKey].(string)
	if u.Labels[stored.HistoryLabel] != "" && json.Unmarshal([]byte(text), &history) == nil && history.LastPassed() != nil {
		return References(history.LastPassed().Template)
	}
	return nil
}

func (u *user) isRevision() bool { return u.Kind == "ReplicaSet" || u.Kind == "ControllerRevision" }

func (u *user) revision() int64 {
	number, _ := strconv.ParseInt(u.Annotations["deployment.kubernetes.io/revision"], 10, 64)
	return cmp.Or(u.Revision, number)
}

func (u *user) controller() types.UID {
	if owner := metav1.GetControllerOf(u); owner != nil {
		return owner.UID
	}
	return ""
}

// holders returns, for each version, the users that must keep it alive.
func holders(users []*user) map[Version][]*user {
	byUID := map[types.UID]*user{}
	for _, u := range users {
		byUID[u.UID] = u
	}
	newestFirst := slices.SortedStableFunc(slices.Values(users), func(a, b *user) int {
		return cmp.Or(cmp.Compare(b.revision(), a.revision()), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	holds, rank := map[Version]map[*user]bool{}, map[types.UID]int{}
	for _, u := range newestFirst {
		holder, workload := u, byUID[u.controller()]
		if u.isRevision() && u.controller() != "" {
			rank[u.controller()]++
			// An older one may still make pods, as it does below a StatefulSet's partition.
			replicas, _ := u.Spec["replicas"].(float64)
			makesPods := replicas > 0 || workload != nil && workload.Status.CurrentRevision == u.Name
			if rank[u.controller()] > keptRevisions && !makesPods {
				continue
			}
			// The workload is the holder in its place, since `kubectl rollout undo` and `restart` copy a revision and may prune it.
			holder = cmp.Or(workload, u)
		}
		for _, version := range u.names() {
			if holds[version] == nil {
				holds[version] = map[*user]bool{}
			}
			holds[version][holder] = true
		}
	}
	// An object is deleted along with its controller. So where that is a holder, the version needs no reference for each of its pods.
	needed := map[Version][]*user{}
	for version, holding := range holds {
		for u := range holding {
			parent := byUID[u.controller()]
			if parent == nil || !holding[parent] && !holding[byUID[parent.controller()]] {
				needed[version] = append(needed[version], u)
			}
		}
	}
	return needed
}
