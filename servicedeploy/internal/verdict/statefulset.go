package verdict

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
)

const updatesOnDelete = "; the update strategy is OnDelete, so delete the old pods to update them"

func (j *Judge) statefulSet(s Snapshot) Assessment {
	set := s.Workload.(*appsv1.StatefulSet)
	if set.Status.ObservedGeneration < set.Generation {
		return Assessment{Status: awaitingController}
	}
	desired := ptr.Deref(set.Spec.Replicas, 1)
	toUpdate := desired
	if u := set.Spec.UpdateStrategy.RollingUpdate; u != nil && u.Partition != nil {
		toUpdate = max(desired-*u.Partition, 0)
	}
	current, old := byRevision(everyPodOf(set, s), set.Status.UpdateRevision)
	a := j.replicated(replicas{
		desired:   desired,
		toUpdate:  toUpdate,
		updated:   set.Status.UpdatedReplicas,
		available: set.Status.AvailableReplicas,
		surplus:   set.Status.Replicas - desired,
		pods:      current,
		owned:     PodsOf(set, s.Pods),

		minReadySeconds: set.Spec.MinReadySeconds,
	}, s)
	if a.Ready {
		return a
	}

	if len(a.Pods)+len(old) < int(desired) {
		j.addRefusalEvent(&a, set, s)
	}
	if len(old) > 0 && set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		a.Status += updatesOnDelete
	} else if unready := slices.DeleteFunc(old, podReady); len(unready) > 0 &&
		set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		a.Status += fmt.Sprintf("; old pod %s is not ready and holds up the update until it is, or is deleted", unready[0].Name)
	}
	return a
}
