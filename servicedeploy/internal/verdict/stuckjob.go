package verdict

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// JobIsStuck says that a Job has live pods, and that the work in each is over
// while another container keeps the pod running. Such a Job never ends by itself,
// and stopping it interrupts nothing. pods may hold those of other Jobs.
func JobIsStuck(job *batchv1.Job, pods []corev1.Pod) bool {
	active := live(PodsOf(job, pods))
	return len(active) > 0 && !slices.ContainsFunc(active, func(pod *corev1.Pod) bool { return !leftoverOf(job, pod).final })
}

// leftover describes a container that keeps a Job's pod running after another has ended.
// The pod then counts as neither failed nor succeeded, so there is no retry either.
type leftover struct {
	// ended is a container that failed, or else the template's first one. running keeps the pod alive.
	ended, running Container
	// final says that waiting for the running container cannot change the Job's outcome.
	final bool
}

// leftoverOf returns the zero value while the pod's work is under way.
func leftoverOf(job *batchv1.Job, pod *corev1.Pod) leftover {
	declared := job.Spec.Template.Spec.Containers
	var main, failed, ownBusy, injected Container
	for _, c := range ContainersOf(pod) {
		i := slices.IndexFunc(declared, func(spec corev1.Container) bool { return spec.Name == c.Spec.Name })
		switch {
		case c.role != regular:
		case i < 0 && c.Running():
			injected = c
		case i < 0:
		case c.failedForGood() && (i == 0 || failed.Spec == nil):
			failed = c
		case !c.completed() && !c.failedForGood():
			ownBusy = c
		case i == 0:
			main = c
		}
	}
	switch {
	case ownBusy.Spec == nil && injected.Spec != nil && cmp.Or(failed, main).Spec != nil:
		return leftover{ended: cmp.Or(failed, main), running: injected, final: true}
	case ownBusy.Spec != nil && failed.Spec != nil && failed.Spec.Name == declared[0].Name:
		// The other container may be a proxy, or more work after which a retry passes.
		return leftover{ended: failed, running: ownBusy, final: !mayRetry(job)}
	default:
		return leftover{}
	}
}

func (c Container) failedForGood() bool {
	exit := c.Status.State.Terminated
	return exit != nil && exit.ExitCode != 0 && c.Pod.Spec.RestartPolicy == corev1.RestartPolicyNever
}

// mayRetry says whether the Job could outlive one more failed pod.
func mayRetry(job *batchv1.Job) bool {
	spec := job.Spec
	return spec.BackoffLimit == nil || job.Status.Failed < *spec.BackoffLimit ||
		spec.PodFailurePolicy != nil || spec.BackoffLimitPerIndex != nil || spec.SuccessPolicy != nil
}

// leftoverFinding fails the Job only after the grace, since some proxies stop once the work has.
func (j *Judge) leftoverFinding(l leftover, events []corev1.Event) Finding {
	f := j.exitFinding(l.ended, l.ended.lastExit(), events)
	f.Message = fmt.Sprintf("%s, but container %s keeps the pod and the Job from ending "+
		"(make it a native sidecar, or keep it out of this pod)", f.Message, l.running.Spec.Name)
	f.warns, f.stage = true, "leftover"
	if l.final && l.ended.failedForGood() {
		f.Reason, f.grace = JobFailed, j.limits.Grace
	}
	return f
}
