package verdict

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

func (j *Judge) job(s Snapshot) Assessment {
	job := s.Workload.(*batchv1.Job)
	pods := PodsOf(job, s.Pods)
	j.attempts.note(job, s)
	// A pod's exit can show before its eviction does. Once the eviction shows, that exit no longer counts as a failed attempt.
	if lost := j.attempts.lost; lost != nil && j.lastAttempt != nil && lost.Pod.UID == j.lastAttempt.Pod.UID && disrupted(lost.Pod) {
		j.lastAttempt = nil
	}
	if attempt := j.lastFailedAttempt(slices.DeleteFunc(slices.Clone(pods), disrupted), s.Events); attempt != nil {
		j.lastAttempt = attempt
	}
	a := Assessment{Pods: pods, Status: jobCounts(job.Status)}
	if end := JobEnd(job); end != nil {
		if f, ok := j.attempts.cutShort(job, end, s); ok {
			a.Failed, a.Findings = true, []Finding{f}
		} else if end.Type == batchv1.JobComplete {
			a.Ready = true
		} else {
			a.Failed, a.Findings = true, []Finding{j.jobFailure(end, pods)}
		}
		j.outcome = &a
		return a
	}
	if job.DeletionTimestamp != nil {
		return Failure(NotFound, beingDeleted)
	}
	if ptr.Deref(job.Spec.Suspend, false) {
		a.Status = "suspended, waiting for it to be resumed"
		return a
	}

	j.progress.note(int(job.Status.Succeeded), 0, s.Time)
	active := live(pods)
	for _, pod := range active {
		if l := leftoverOf(job, pod); l.ended.Spec != nil && !disrupted(pod) {
			a.Findings = append(a.Findings, j.leftoverFinding(l, s.Events))
			continue
		}
		for _, f := range j.podFindings(pod, s) {
			if f.Reason == ReadinessGate {
				// A Job's pod need not be ready to finish.
				continue
			}
			if f.Reason == ProbeFailing || jobRetries(f, pod) {
				f.grace = waitopts.Forever
			}
			a.Findings = append(a.Findings, f)
		}
	}
	// An eviction is left to backoffLimit.
	if job.Status.Succeeded == 0 {
		j.addLosses(&a, slices.DeleteFunc(slices.Clone(pods), evicted), s.Time)
	}
	if len(active) == 0 {
		j.addRefusalEvent(&a, job, s)
		if j.lastAttempt != nil {
			f := *j.lastAttempt
			if f.Reason == RunContainer && job.Status.Succeeded == 0 {
				f.grace = 0
			}
			a.Findings = append(a.Findings, f)
		}
		if lost := j.attempts.lost; lost != nil {
			a.Findings = append(a.Findings, *lost)
		}
	}
	return a
}

func jobCounts(status batchv1.JobStatus) string {
	succeeded, failed := int(status.Succeeded), int(status.Failed)
	if uncounted := status.UncountedTerminatedPods; uncounted != nil {
		succeeded, failed = succeeded+len(uncounted.Succeeded), failed+len(uncounted.Failed)
	}
	return fmt.Sprintf("%d active, %d succeeded, %d failed", status.Active, succeeded, failed)
}

// JobEnd returns the condition that ended the Job. FailureTarget always leads
// to Failed, and comes while the pods and their logs still exist.
func JobEnd(job *batchv1.Job) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		ends := c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget
		if ends && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// jobRetries says whether a crash is left to backoffLimit. It is not when a
// sidecar keeps the work from ever starting, since the pod then never fails.
func jobRetries(f Finding, pod *corev1.Pod) bool {
	if f.Reason != CrashLoop && f.Reason != OOMKilled {
		return false
	}
	all := ContainersOf(pod)
	isSidecar := slices.ContainsFunc(all, func(c Container) bool { return c.Spec.Name == f.Container && c.role == sidecar })
	attempted := slices.ContainsFunc(all, func(c Container) bool {
		return (c.role == regular && c.HasRun()) || (c.role == initializer && c.lastExit() != nil && !c.completed())
	})
	return !isSidecar || attempted
}

// lastFailedAttempt describes the latest non-zero exit. Sidecars are left out:
// they are killed at the end of every pod.
func (j *Judge) lastFailedAttempt(pods []*corev1.Pod, events []corev1.Event) *Finding {
	var last *Finding
	var at time.Time
	for _, pod := range pods {
		for _, c := range ContainersOf(pod) {
			exit := c.lastExit()
			if c.role == sidecar || exit == nil || exit.ExitCode == 0 || exit.FinishedAt.Time.Before(at) {
				continue
			}
			f := j.exitFinding(c, exit, events)
			last, at = &f, exit.FinishedAt.Time
		}
	}
	return last
}

func (j *Judge) jobFailure(end *batchv1.JobCondition, pods []*corev1.Pod) Finding {
	message := end.Reason + ": " + end.Message
	var f Finding
	switch {
	case j.lastAttempt != nil:
		f = *j.lastAttempt
		if f.Reason != Exited {
			message += "; " + f.Reason + ": " + f.Message
		}
	case len(pods) > 0:
		// Nothing exited, so it hit a deadline or was evicted: show how far it got.
		pod := pods[len(pods)-1]
		f = Finding{Pod: pod}
		for _, c := range ContainersOf(pod) {
			if c.role != sidecar && c.HasRun() {
				f.Container, f.Logs = c.Spec.Name, LatestRun
			}
		}
	}
	if f.Pod != nil && f.Pod.Status.Reason != "" {
		message, f.Detail = message+"; "+f.Pod.Status.Reason, f.Pod.Status.Message
	}
	f.Reason, f.Message, f.grace = JobFailed, message, 0
	return f
}
