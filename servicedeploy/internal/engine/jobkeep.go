package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// While a Job's definition stays the same, Pulumi must neither run it again nor write to it once it is over,
// since it may have been collected. This file has Pulumi ignore the fields that would make it do so.

// extraFields mean nothing to a Job that is over.
var extraFields = []string{"metadata.annotations", "metadata.labels", "spec.suspend", "spec.ttlSecondsAfterFinished"}

// keeping is what a jobRun needs to tell which fields to ignore.
type keeping struct {
	// extras is a digest of the program's extrasOf.
	extras, namespace pulumi.StringOutput
	// policies say whether each container's output is hidden, and policyFields are their paths.
	policies     pulumi.AnyOutput
	policyFields []string

	ignoresDefinition, ignoresInline atomic.Bool
}

// keepAsItIs follows every other change to job.
func (j *jobRun) keepAsItIs(w *draft, job *batchv1.Job) {
	if j.ctx.RunningWithMocks() {
		return
	}
	j.extras, j.namespace = j.table.Digest(j.extrasOf(job)), j.table.Input(job.Namespace).ToStringOutput()
	j.policies = j.table.Resolve(policiesOf(job))
	for _, path := range containerPaths(&job.Spec.Template.Spec) {
		j.policyFields = append(j.policyFields, path+".terminationMessagePolicy")
	}
	w.ignored = append(w.ignored, j.keptFields)
}

// keptFields returns the paths to ignore in this update.
func (j *jobRun) keptFields() (paths []string) {
	last, changed, err := j.compare()
	switch {
	case last.Definition == "" && j.olderThan(stored.FormatWithConcealment):
		return j.keptInUpgrade(last)
	case last.Definition == "" || changed || err != nil:
		return nil
	case j.plan.Adopt: // Its definition is always ignored.
	case last.Form == stored.JobAltered:
		// The provider compares the program with the object that the cluster stored.
		j.ignoresDefinition.Store(true)
		paths = definitionFields
	case last.Form == stored.JobInline:
		paths = j.inlineFields()
	}
	var extras string
	if outputs.Await(j.ctx.Context(), j.extras, &extras) == nil && extras == last.Extras {
		return paths
	}
	if j.isOver(last) {
		paths = slices.Concat(paths, extraFields)
	}
	return slices.Concat(paths, j.policyFields)
}

// extrasOf returns what can change in a Job while its definition does not. Its labels are its pod's too.
func (j *jobRun) extrasOf(job *batchv1.Job) []any {
	annotations := maps.Clone(job.Annotations)
	delete(annotations, stored.AutoNamed)
	delete(annotations, stored.AttemptAnnotation)
	if j.Waiter != stored.ByNobody {
		delete(annotations, stored.SkipAwait) // See keepJobAnnotations.
	}
	return []any{annotations, ptr.Deref(job.Spec.Suspend, false), job.Spec.TTLSecondsAfterFinished != nil, policiesOf(job)}
}

func policiesOf(job *batchv1.Job) (policies []corev1.TerminationMessagePolicy) {
	for _, container := range pod.Containers(&job.Spec.Template.Spec) {
		policies = append(policies, container.TerminationMessagePolicy)
	}
	return policies
}

// containerPaths names each of pod.Containers in a resource option.
func containerPaths(spec *corev1.PodSpec) (paths []string) {
	for i := range spec.InitContainers {
		paths = append(paths, fmt.Sprintf("spec.template.spec.initContainers[%d]", i))
	}
	for i := range spec.Containers {
		paths = append(paths, fmt.Sprintf("spec.template.spec.containers[%d]", i))
	}
	return paths
}

// isOver reports whether the cluster shows that every version of the Job has completed or is gone.
func (j *jobRun) isOver(last stored.Job) (over bool) {
	var namespace string
	if last.Paused || outputs.Await(j.ctx.Context(), j.namespace, &namespace) != nil {
		return false
	}
	_ = j.onCluster(func(ctx context.Context, s session.Session) error { // If it cannot tell, the provider writes the Job as asked.
		if s.Unreachable != nil {
			return nil
		}
		jobs, err := cluster.Jobs.In(s.Cluster, cmp.Or(namespace, last.Namespace)).List(ctx, stored.MemberLabel(j.plan.Name))
		over = err == nil && !slices.ContainsFunc(jobs, func(job batchv1.Job) bool {
			return job.Annotations[stored.OwnerAnnotation] == j.owner() && job.Status.CompletionTime == nil
		})
		return nil
	})
	return over
}

// applied returns the Job as Pulumi's state has it.
func (j *jobRun) applied() (*batchv1.Job, error) {
	ctx, resource, job := j.ctx.Context(), j.Resources[plan.WorkloadKey], &batchv1.Job{}
	_ = outputs.Await(ctx, outputOf(resource, "Status"), &job.Status) // A preview calls an absent one unknown.
	return job, errors.Join(
		outputs.Await(ctx, outputOf(resource, "Metadata"), &job.ObjectMeta), outputs.Await(ctx, outputOf(resource, "Spec"), &job.Spec))
}

// remember returns what to store of a Job that has not failed.
func (j *jobRun) remember(old stored.Job) (stored.Job, error) {
	job, err := j.applied()
	next, written := stored.Job{UID: stored.FirstUID(&job.ObjectMeta), Namespace: job.Namespace}, j.written[plan.WorkloadKey]
	if cmp.Or(err, outputs.Await(j.ctx.Context(), j.definition, &next.Definition),
		outputs.Await(j.ctx.Context(), outputs.Table{}.Digest(j.extrasOf(job)), &next.Extras)) != nil {
		return old, nil // The update left it out.
	}
	next.Attempt, _ = strconv.Atoi(job.Annotations[stored.AttemptAnnotation])
	next.Paused = ptr.Deref(job.Spec.Suspend, false) && job.Status.CompletionTime == nil
	switch {
	case written.created.Load() && written.mutated.Load() || j.plan.Adopt && written.isPlanned():
		next.Form = stored.JobAltered
	case written.created.Load():
		next.Form = stored.JobExact
	case next.Attempt < old.Attempt:
		return old, nil // It is still due.
	case j.ignoresDefinition.Load() && next.UID != old.UID:
		err := fmt.Errorf("%s: an interrupted update left another version of the Job than the program gives; run `pulumi up` again",
			j.plan.Subject)
		return old, errors.Join(err, j.rememberFailure())
	case j.plan.Adopt || old.Form == stored.JobAltered && next.UID == old.UID:
		next.Definition, next.Attempt = old.Definition, old.Attempt // Only the memory knows what such a Job stands for.
	case j.isInline(&job.Spec.Template.Spec):
		next.Form = stored.JobInline
	default:
		next.Form = stored.JobExact
	}
	return next, nil
}
