package verdict

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// soaking is a pod that has been seen ready.
type soaking struct {
	since    time.Time
	restarts map[string]int32
}

// soak returns until when a pod must stay ready, or zero if it need not. A pod that restarts or stops
// being ready before then fails the rollout.
func (j *Judge) soak(pod *corev1.Pod, s Snapshot) (until time.Time, broken []Finding) {
	start, started := j.soaks[pod.UID]
	if j.limits.Soak == 0 || !started && !podReady(pod) {
		return time.Time{}, nil
	}
	if !started {
		start = soaking{s.Time, map[string]int32{}}
		// The condition's time is rounded down to a second.
		if changed := podCondition(pod, corev1.PodReady).LastTransitionTime; !changed.IsZero() && changed.Add(time.Second).Before(s.Time) {
			start.since = changed.Add(time.Second)
		}
		for _, c := range ContainersOf(pod) {
			start.restarts[c.Spec.Name] = c.Status.RestartCount
			// A quick restart can leave the condition as it was.
			if c.Running() && c.Started(LatestRun).After(start.since) {
				start.since = c.Started(LatestRun)
			}
		}
		j.soaks[pod.UID] = start
	}
	if until = start.since.Add(j.limits.Soak); !until.After(s.Time) {
		return time.Time{}, nil
	}
	lasted := s.Time.Sub(start.since).Round(time.Second)
	containers := slices.DeleteFunc(ContainersOf(pod), func(c Container) bool { return c.role == initializer })
	for _, c := range containers {
		if !c.Running() || c.Status.RestartCount > start.restarts[c.Spec.Name] {
			f := c.newFinding(Unstable, "the container stopped", 0)
			if exit := c.lastExit(); exit != nil {
				f = j.exitFinding(c, exit, s.Events)
			}
			if f.Reason != OOMKilled {
				f.Reason, f.Message = Unstable, fmt.Sprintf("%s after the pod was ready, %s", lasted, f.Message)
			}
			f.grace = 0
			return until, []Finding{f}
		}
	}
	if podReady(pod) {
		return until, nil
	}
	f := Finding{Reason: Unstable, Message: fmt.Sprintf("the pod was ready for only %s", lasted), Pod: pod}
	if i := slices.IndexFunc(containers, func(c Container) bool { return !c.Status.Ready }); i >= 0 {
		f = containers[i].newFinding(Unstable, f.Message, 0)
		f.Logs = LatestRun
		containers[i].explainProbe(&f, readiness, s.Events)
	}
	return until, []Finding{f}
}
