package servicedeploy

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Schedule says when a CronJob runs.
//
// A schedule that Kubernetes would refuse or never fire, such as 30 February, is an error at preview. One that
// restricts both the day of the month and the weekday gets a warning, since it fires when either matches.
type Schedule struct {
	// Cron has five fields, or is a descriptor such as "@daily".
	Cron string
	// TimeZone is an IANA name such as "Europe/Berlin". The default is UTC.
	TimeZone string
	// KeepSucceeded and KeepFailed are how many finished runs the CronJob keeps, as in new(5). The defaults are 3 and 1.
	KeepSucceeded, KeepFailed *int
}

// WithRetries sets how often a Job, or one run of a CronJob, tries again after a failure. The
// default is 0.
func (b *ServiceDeployment) WithRetries(retries int) *ServiceDeployment {
	b.model().Runs.Retries = retries
	return b.only("WithRetries", plan.ForJobs)
}

// WithDeadline fails a Job, or one run of a CronJob, that takes longer. By default there is none.
func (b *ServiceDeployment) WithDeadline(deadline time.Duration) *ServiceDeployment {
	b.model().Runs.Deadline = &deadline
	return b.only("WithDeadline", plan.ForJobs)
}

// WithTTL lets Kubernetes delete a finished Job, or run of a CronJob, after ttl, which is at least 10 seconds.
// Once a Job is gone, a refresh of the stack makes the next update run it again.
func (b *ServiceDeployment) WithTTL(ttl time.Duration) *ServiceDeployment {
	b.model().Runs.TTL = &ttl
	return b.only("WithTTL", plan.ForJobs)
}

// WithParallelism runs up to that many pods at once, until completions of them have succeeded. Each
// finds its number, from zero, in the variable JOB_COMPLETION_INDEX.
func (b *ServiceDeployment) WithParallelism(pods, completions int) *ServiceDeployment {
	b.model().Runs.Parallelism = &plan.Parallelism{Pods: pods, Completions: completions}
	return b.only("WithParallelism", plan.ForJobs)
}

// WithRestartOnFailure makes each retry in the same pod, with the restart policy OnFailure. By default it gets a new one.
func (b *ServiceDeployment) WithRestartOnFailure() *ServiceDeployment {
	b.model().Runs.RestartOnFailure = true
	return b.only("WithRestartOnFailure", plan.ForJobs)
}

// WithRerunTrigger runs a Job again whenever value changes, even if nothing else has.
func (b *ServiceDeployment) WithRerunTrigger(value pulumi.StringInput) *ServiceDeployment {
	if text, ok := b.model().Pod.Outputs.PublicText(b.problems(), "WithRerunTrigger", value); ok {
		b.model().Runs.Trigger = &text
	}
	return b.only("WithRerunTrigger", plan.ForJob)
}

// WithConcurrency says what a CronJob does when a run is due before the last one has finished. The
// default is Forbid, which skips it.
func (b *ServiceDeployment) WithConcurrency(policy batchv1.ConcurrencyPolicy) *ServiceDeployment {
	b.model().Runs.Concurrency = policy
	return b.only("WithConcurrency", plan.ForCronJob)
}

// WithStartingDeadline makes a CronJob skip a run that is more than deadline late. It is at least
// 10 seconds. By default a late run starts whenever it can.
func (b *ServiceDeployment) WithStartingDeadline(deadline time.Duration) *ServiceDeployment {
	b.model().Runs.StartingDeadline = &deadline
	return b.only("WithStartingDeadline", plan.ForCronJob)
}
