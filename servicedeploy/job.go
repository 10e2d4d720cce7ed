package servicedeploy

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Schedule says when a CronJob runs.
type Schedule struct {
	// Cron has five fields, or is a descriptor such as "@daily".
	Cron string
	// TimeZone is an IANA name such as "Europe/Berlin". The default is UTC.
	TimeZone string
}

// WithRetries sets how often a Job, or one run of a CronJob, tries again after a failure. The
// default is 0.
func (b *ServiceDeployment) WithRetries(retries int) *ServiceDeployment {
	b.model().Runs.Retries = retries
	return b
}

// WithDeadline fails a Job, or one run of a CronJob, that takes longer. By default there is none.
func (b *ServiceDeployment) WithDeadline(deadline time.Duration) *ServiceDeployment {
	b.model().Runs.Deadline = &deadline
	return b
}

// WithRerunTrigger runs a Job again whenever value changes, even if nothing else has.
func (b *ServiceDeployment) WithRerunTrigger(value pulumi.StringInput) *ServiceDeployment {
	if text, ok := b.pod().Outputs.PublicText(b.problems(), "WithRerunTrigger", value); ok {
		b.model().Runs.Trigger = &text
	}
	return b
}

// WithConcurrency says what a CronJob does when a run is due before the last one has finished. The
// default is Forbid, which skips it.
func (b *ServiceDeployment) WithConcurrency(policy batchv1.ConcurrencyPolicy) *ServiceDeployment {
	b.model().Runs.Concurrency = policy
	return b
}

// WithHistory sets how many finished runs a CronJob keeps. The defaults are 3 and 1.
func (b *ServiceDeployment) WithHistory(succeeded, failed int) *ServiceDeployment {
	b.model().Runs.History = &plan.History{Succeeded: succeeded, Failed: failed}
	return b
}

// WithStartingDeadline makes a CronJob skip a run that is more than deadline late. It is at least
// 10 seconds. By default a late run starts whenever it can.
func (b *ServiceDeployment) WithStartingDeadline(deadline time.Duration) *ServiceDeployment {
	b.model().Runs.StartingDeadline = &deadline
	return b
}
