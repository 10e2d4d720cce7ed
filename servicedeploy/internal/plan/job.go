package plan

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// Runs is how a Job, or each run of a CronJob, goes.
type Runs struct {
	Retries  int
	Deadline *time.Duration
	// Trigger is only for a Job, and the rest only for a CronJob.
	Trigger          *string
	Cron, TimeZone   string
	StartingDeadline *time.Duration
	Concurrency      batchv1.ConcurrencyPolicy
	History          *History
}

func renderJob(r *renderer) runtime.Object {
	spec := r.jobSpec()
	if trigger := r.def.Runs.Trigger; trigger != nil {
		spec.Template.Annotations = pod.Union(spec.Template.Annotations, map[string]string{stored.TriggerAnnotation: *trigger})
	}
	if r.def.Workload.Suspended {
		spec.Suspend = new(true)
	}
	return &batchv1.Job{ObjectMeta: r.metadata("", r.workloadAnnotations()), Spec: spec}
}

func (r *renderer) jobSpec() batchv1.JobSpec {
	spec := pod.JobSpec(r.Template, pod.Count(&r.problems, "WithRetries", r.def.Runs.Retries, 0))
	if deadline := r.def.Runs.Deadline; deadline != nil {
		spec.ActiveDeadlineSeconds = new(int64(pod.Seconds(&r.problems, "WithDeadline", *deadline, 1)))
	}
	return spec
}
