package rollout

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

const stayingUp = ", checking that they stay up"

// replicas is the progress of a workload whose pods keep running.
type replicas struct {
	// desired is how many pods there should be, and toUpdate how many of those
	// should be of the current revision.
	desired, toUpdate int32
	// updated, available and surplus are the controller's counts.
	updated, available, surplus int32
	// pods are the live ones of the current revision.
	pods []*corev1.Pod
}

// replicated needs the controller's counts and the pods themselves to agree,
// since the counts lag behind a crash.
func (j *judge) replicated(r replicas, s Snapshot) assessment {
	a := assessment{pods: r.pods}
	var ready, proven int32
	for _, pod := range r.pods {
		a.findings = append(a.findings, j.podFindings(pod, s)...)
		onTrial := false
		for _, t := range j.trials(pod) {
			a.trials = append(a.trials, t)
			if t.until.After(s.Time) {
				onTrial = true
				a.recheckAt(t.until)
			}
		}
		if podReady(pod) {
			ready++
			if !onTrial {
				proven++
			}
		}
	}

	a.status = fmt.Sprintf("%d of %d pods ready", ready, r.toUpdate)
	switch {
	case r.desired > 0 && r.desired < j.target.MinReplicas: // An autoscaler does nothing at zero.
		a.status += fmt.Sprintf(", waiting for the autoscaler to scale to %d", j.target.MinReplicas)
	case r.surplus > 0:
		a.status += fmt.Sprintf(", %d to be removed", r.surplus)
	case ready < r.toUpdate:
	case proven < r.toUpdate || r.updated < r.toUpdate || r.available < r.desired:
		a.status += stayingUp
	default:
		a.ready = true
	}
	return a
}
