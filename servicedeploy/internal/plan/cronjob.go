package plan

import (
	"cmp"

	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/schedule"
)

// cronJobNameLimit leaves room for the time that the controller adds to each run's name.
const cronJobNameLimit = 52

// Schedule has the fields of servicedeploy.Schedule.
type Schedule struct {
	Cron, TimeZone            string
	KeepSucceeded, KeepFailed *int
}

func renderCronJob(r *renderer) runtime.Object {
	runs := r.def.Runs
	spec := pod.CronJobSpec(&r.problems, "DeployAsCronJob", r.jobSpec(), runs.Schedule.Cron, runs.Schedule.TimeZone)
	if warning := schedule.Warning(runs.Schedule.Cron); warning != "" {
		r.warnf("%s", warning)
	}
	spec.Suspend = new(r.def.Workload.Suspended)
	switch runs.Concurrency {
	case "":
	case batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent:
		spec.ConcurrencyPolicy = runs.Concurrency
	default:
		r.problems.Addf("WithConcurrency", "%q is not a policy; use Allow, Forbid or Replace", runs.Concurrency)
	}
	if storage := r.def.singleWriter(); storage != nil && runs.Concurrency == batchv1.AllowConcurrent {
		r.problems.Addf("WithConcurrency", "overlapping runs cannot share the %s volume %q; use Forbid, or ReadWriteMany",
			storage.AccessMode, storage.Name)
	}
	if keep := runs.Schedule.KeepSucceeded; keep != nil {
		spec.SuccessfulJobsHistoryLimit = new(pod.Count(&r.problems, "Schedule.KeepSucceeded", *keep, 0))
	}
	if keep := runs.Schedule.KeepFailed; keep != nil {
		spec.FailedJobsHistoryLimit = new(pod.Count(&r.problems, "Schedule.KeepFailed", *keep, 0))
	}
	if runs.StartingDeadline != nil {
		// Kubernetes warns that a run may never start with less.
		const shortest = 10
		spec.StartingDeadlineSeconds = new(int64(pod.Seconds(&r.problems, "WithStartingDeadline", *runs.StartingDeadline, shortest)))
	}
	cronJob := &batchv1.CronJob{ObjectMeta: r.ownMetadata(r.workloadAnnotations()), Spec: spec}
	edit[pbatchv1.CronJobArgs](r, "EditCronJob", cronJob, r.def.Edits.CronJob, reserved{"spec.jobTemplate.spec", "use EditJob or EditPod"})
	cronJob.Spec.ConcurrencyPolicy = unknownInAdoption(r, cmp.Or(cronJob.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent))
	return cronJob
}
