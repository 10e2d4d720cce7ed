package verdict

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (j *Judge) daemonSet(s Snapshot) Assessment {
	set := s.Workload.(*appsv1.DaemonSet)
	if set.Status.ObservedGeneration < set.Generation {
		// The controller may not record a generation whose pods it cannot create.
		a := Assessment{Status: awaitingController}
		j.addRefusalEvent(&a, set, s)
		return a
	}
	desired := set.Status.DesiredNumberScheduled
	current, old := byRevision(everyPodOf(set, s), daemonSetHash(set, s.ControllerRevisions))
	r := replicas{
		desired:   desired,
		toUpdate:  desired,
		updated:   set.Status.UpdatedNumberScheduled,
		available: set.Status.NumberAvailable,
		surplus:   max(set.Status.CurrentNumberScheduled-set.Status.UpdatedNumberScheduled, 0),
		pods:      current,
		owned:     PodsOf(set, s.Pods),

		minReadySeconds: set.Spec.MinReadySeconds,
	}
	a := j.replicated(r, s)
	if a.Ready {
		return a
	}

	if len(a.Pods) < int(desired) {
		j.addRefusalEvent(&a, set, s)
	}
	if len(old) > 0 && surges(set) {
		j.postponeRefusedSurge(&a, r, int(desired), s.Time)
	}
	if len(old) > 0 && set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		a.Status += updatesOnDelete
	}
	return a
}

func surges(set *appsv1.DaemonSet) bool {
	u := set.Spec.UpdateStrategy.RollingUpdate
	return u != nil && u.MaxSurge != nil && u.MaxSurge.String() != "0" && u.MaxSurge.String() != "0%"
}

// daemonSetHash finds the current revision by its template, because a
// DaemonSet's status does not name it.
func daemonSetHash(set *appsv1.DaemonSet, revisions []appsv1.ControllerRevision) string {
	hash, newest := "", int64(-1)
	for i := range revisions {
		revision := &revisions[i]
		if !metav1.IsControlledBy(revision, set) || revision.Revision <= newest {
			continue
		}
		var recorded appsv1.DaemonSet
		if json.Unmarshal(revision.Data.Raw, &recorded) == nil && equality.Semantic.DeepEqual(&recorded.Spec.Template, &set.Spec.Template) {
			hash, newest = revision.Labels[appsv1.ControllerRevisionHashLabelKey], revision.Revision
		}
	}
	return hash
}
