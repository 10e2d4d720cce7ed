package rollout

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func (j *judge) job(job *batchv1.Job, s Snapshot) assessment {
	pods := podsOf(job, s.Pods)
	if attempt := lastFailedAttempt(pods); attempt != nil {
		j.lastAttempt = attempt
	}
	a := assessment{pods: pods, status: jobCounts(job.Status)}
	if end := jobEnd(job); end != nil {
		if end.Type == batchv1.JobComplete {
			a.ready = true
		} else {
			a.failed, a.findings = true, []finding{j.jobFailure(end, pods)}
		}
		j.outcome = &a
		return a
	}
	if job.DeletionTimestamp != nil {
		return failure(ReasonNotFound, beingDeleted)
	}
	if job.Spec.Suspend != nil && *job.Spec.Suspend {
		a.status = "suspended, waiting for it to be resumed"
		return a
	}

	active := live(pods)
	for _, pod := range active {
		for _, f := range j.podFindings(pod, s) {
			if f.Reason == ReasonProbeFailing || jobRetries(f, pod) {
				f.patience = forever
			}
			a.findings = append(a.findings, f)
		}
	}
	if len(active) == 0 {
		j.addRefusalEvent(&a, job, s)
		if j.lastAttempt != nil {
			f := *j.lastAttempt
			if f.Reason == ReasonRunContainer && job.Status.Succeeded == 0 {
				f.patience = 0
			}
			a.findings = append(a.findings, f)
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

// jobEnd returns the condition that ended the Job. FailureTarget always leads
// to Failed, and comes while the pods and their logs still exist.
func jobEnd(job *batchv1.Job) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget) {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// jobRetries says whether a crash is the Job's own business. It is not when a
// sidecar keeps the work from ever starting, since the pod then never fails.
func jobRetries(f finding, pod *corev1.Pod) bool {
	if f.Reason != ReasonCrashLoop && f.Reason != ReasonOOMKilled {
		return false
	}
	all := containersOf(pod)
	isSidecar := slices.ContainsFunc(all, func(c container) bool { return c.spec.Name == f.Container && c.role == sidecar })
	attempted := slices.ContainsFunc(all, func(c container) bool {
		return (c.role == regular && c.hasRun()) || (c.role == initializer && c.lastExit() != nil && !c.completed())
	})
	return !isSidecar || attempted
}

// lastFailedAttempt describes the latest non-zero exit. Sidecars are left out:
// they are killed at the end of every pod.
func lastFailedAttempt(pods []*corev1.Pod) *finding {
	var last *finding
	var at time.Time
	for _, pod := range pods {
		for _, c := range containersOf(pod) {
			exit := c.lastExit()
			if c.role == sidecar || exit == nil || exit.ExitCode == 0 || exit.FinishedAt.Time.Before(at) {
				continue
			}
			f := c.exitFinding(exit)
			last, at = &f, exit.FinishedAt.Time
		}
	}
	return last
}

func (j *judge) jobFailure(end *batchv1.JobCondition, pods []*corev1.Pod) finding {
	message := end.Reason + ": " + end.Message
	var f finding
	switch {
	case j.lastAttempt != nil:
		f = *j.lastAttempt
		if f.Reason != ReasonExited {
			message += "; " + string(f.Reason) + ": " + f.Message
		}
	case len(pods) > 0:
		// Nothing exited, so it hit a deadline or was evicted: show how far it got.
		pod := pods[len(pods)-1]
		f = finding{Problem: Problem{Pod: pod.Name}, pod: pod}
		for _, c := range containersOf(pod) {
			if c.role != sidecar && c.hasRun() {
				f.Container, f.logs = c.spec.Name, latestRun
			}
		}
	}
	if f.pod != nil && f.pod.Status.Reason != "" {
		message += "; " + f.pod.Status.Reason + ": " + f.pod.Status.Message
	}
	f.Reason, f.Message, f.patience = ReasonJobFailed, message, 0
	return f
}
