package service

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// cronJobNameLimit leaves room for the time that the controller adds to each run's name.
const cronJobNameLimit = 52

// RenderJob plans the service as a Job.
func RenderJob(definition *Definition) (*Plan, problem.List) {
	r := newRenderer(definition)
	r.checkNames("Job", validation.LabelValueMaxLength, true)
	spec := r.jobSpec()
	if r.Trigger != nil {
		spec.Template.Annotations = pod.Union(spec.Template.Annotations, map[string]string{labels.Trigger: *r.Trigger})
	}
	if r.Suspended {
		spec.Suspend = new(true)
	}
	r.plan.Job = &batchv1.Job{ObjectMeta: r.metadata("", r.workloadAnnotations()), Spec: spec}
	return r.plan, r.problems
}

// RenderCronJob plans the service as a CronJob.
func RenderCronJob(definition *Definition, cron, timeZone string) (*Plan, problem.List) {
	r := newRenderer(definition)
	r.checkNames("CronJob", cronJobNameLimit, r.AutoName)
	job := r.jobSpec()
	spec := pod.CronJobSpec(&r.problems, "DeployAsCronJob", job, cron, timeZone)
	spec.Suspend = new(r.Suspended)
	switch r.Concurrency {
	case "":
	case batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent:
		spec.ConcurrencyPolicy = r.Concurrency
	default:
		r.problems.Addf("WithConcurrency", "%q is not a policy; use Allow, Forbid or Replace", r.Concurrency)
	}
	if storage := r.singleWriter(); storage != nil && r.Concurrency == batchv1.AllowConcurrent {
		r.problems.Addf("WithConcurrency", "overlapping runs cannot share the %s volume %q; use Forbid, or ReadWriteMany", storage.AccessMode, storage.Name)
	}
	if r.History != nil {
		spec.SuccessfulJobsHistoryLimit = new(pod.Count(&r.problems, "WithHistory", r.History.Succeeded, 0))
		spec.FailedJobsHistoryLimit = new(pod.Count(&r.problems, "WithHistory", r.History.Failed, 0))
	}
	if r.StartingDeadline != nil {
		// Kubernetes warns that a run may never start with less.
		const shortest = 10
		spec.StartingDeadlineSeconds = new(int64(pod.Seconds(&r.problems, "WithStartingDeadline", *r.StartingDeadline, shortest)))
	}
	r.plan.CronJob = &batchv1.CronJob{ObjectMeta: r.ownMetadata(r.workloadAnnotations()), Spec: spec}
	return r.plan, r.problems
}

func (r *renderer) jobSpec() batchv1.JobSpec {
	if r.plan.GaveURL {
		r.problems.Addf("URL", "a Job or CronJob has no address; deploy it with Deploy, or do not use its URL")
	}
	template := r.template(true)
	spec := pod.JobSpec(template, pod.Count(&r.problems, "WithRetries", r.Retries, 0))
	if r.Deadline != nil {
		spec.ActiveDeadlineSeconds = new(int64(pod.Seconds(&r.problems, "WithDeadline", *r.Deadline, 1)))
	}
	r.addPolicy(template.Spec)
	return spec
}
