package plan

import (
	"reflect"
	"time"

	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// Runs has the settings of a Job, or of each run of a CronJob.
type Runs struct {
	Retries          int
	Deadline, TTL    *time.Duration
	Parallelism      *Parallelism
	RestartOnFailure bool
	// Trigger is only for a Job, and the rest only for a CronJob.
	Trigger          *string
	Schedule         Schedule
	StartingDeadline *time.Duration
	Concurrency      batchv1.ConcurrencyPolicy
}

// Parallelism is how many pods run at once, and how many must succeed.
type Parallelism struct{ Pods, Completions int }

func renderJob(r *renderer) runtime.Object {
	spec := r.jobSpec()
	// A change to the remaining settings must make a new Job, so the pod gets their digest. Kubernetes would
	// refuse to change some of them in place, and would apply the others to a Job that has finished.
	rest := spec
	rest.Template, rest.BackoffLimit, rest.ActiveDeadlineSeconds, rest.TTLSecondsAfterFinished = corev1.PodTemplateSpec{}, nil, nil, nil
	if !reflect.DeepEqual(rest, batchv1.JobSpec{}) {
		digest := r.plan.Outputs.Add(r.plan.Outputs.PublicDigest(rest))
		spec.Template.Annotations = pod.Union(spec.Template.Annotations, map[string]string{stored.SettingsAnnotation: digest})
	}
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
	if ttl := r.def.Runs.TTL; ttl != nil {
		const timeToSeeTheResult = 10
		spec.TTLSecondsAfterFinished = new(pod.Seconds(&r.problems, "WithTTL", *ttl, timeToSeeTheResult))
	}
	if parallelism := r.def.Runs.Parallelism; parallelism != nil {
		const call = "WithParallelism"
		spec.Parallelism = new(pod.Count(&r.problems, call, parallelism.Pods, 1))
		spec.Completions = new(pod.Count(&r.problems, call, parallelism.Completions, 1))
		spec.CompletionMode = new(batchv1.IndexedCompletion)
		if storage := r.def.singleWriter(); storage != nil {
			r.checkWriters(storage, *spec.Parallelism)
		}
	}
	if r.def.Runs.RestartOnFailure && r.def.Runs.Retries == 0 {
		r.problems.Addf("WithRestartOnFailure", "the Job has no retries, so it would fail at the first restart; add WithRetries")
	}
	edit[pbatchv1.JobSpecArgs](r, "EditJob", &spec, r.def.Edits.Job,
		reserved{"selector", leaveIt}, reserved{"template", editPod}, reserved{"suspend", "use Suspended"})
	return spec
}
