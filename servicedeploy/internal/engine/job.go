package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// definitionFields make a Job run again. Kubernetes would change the last two in place.
var definitionFields = []string{"spec.template", "spec.backoffLimit", "spec.activeDeadlineSeconds"}

// keepJobAnnotations leaves a Job without skipAwait as it is, since it may have been collected. One
// that has completed shows no output, and any other is replaced.
var keepJobAnnotations = pulumi.IgnoreChanges([]string{annotationPath(stored.SkipAwait)})

// jobRun decides whether a component's Job runs in this update.
type jobRun struct {
	*component
	// definition is a digest of the definitionFields.
	definition pulumi.StringOutput
	attempt    int
	hasTTL     bool
	keeping
}

func runsOnce(c *component, w *draft) func(pulumi.CustomResource) mark {
	job := w.Value.(*batchv1.Job)
	j := &jobRun{component: c}
	// Before the output is hidden, which is no reason to run again.
	j.definition = c.table.Digest([]any{job.Spec.Template, job.Spec.BackoffLimit, job.Spec.ActiveDeadlineSeconds})
	c.job = j
	job.Annotations[stored.OwnerAnnotation] = j.owner()
	job.Annotations[stored.AttemptAnnotation] = c.table.Add(outputs.Later(j.nextAttempt))
	if job.Spec.Suspend != nil {
		c.Waiter = stored.ByNobody
	}
	pod.HideOutput(&job.Spec.Template.Spec, &c.table, c.chooseWaiter(w.metadata))
	if deadline := job.Spec.ActiveDeadlineSeconds; deadline != nil && c.Rollout.Timeout == 0 {
		c.Rollout.Timeout = max(waitopts.DefaultTimeout, time.Duration(*deadline)*time.Second+time.Minute)
	}
	if c.Waiter != stored.ByNobody {
		// The provider replaces a Job that has not completed, so a failed one runs again.
		job.Annotations[stored.ReplaceUnready] = "true"
		w.around.BeforeWrite = []steps.Step{steps.NoOverlap(c.plan.Name, c.Rollout.Timeout)}
		w.opts = append(w.opts, keepJobAnnotations)
	}
	if c.Waiter == stored.ByProvider {
		w.opts = append(w.opts, j.onProviderFailure())
	}
	if configref.NamingOf(c.ctx, "kubernetes:batch/v1:Job") == configref.NoNames {
		job.Name = c.plan.LogicalName
		w.opts = append(w.opts, pulumi.IgnoreChanges([]string{"metadata.name"}))
	}
	if j.hasTTL = job.Spec.TTLSecondsAfterFinished != nil; j.hasTTL {
		// It is for the next run, since this one may have been collected.
		w.opts = append(w.opts, pulumi.IgnoreChanges([]string{"spec.ttlSecondsAfterFinished"}))
	}
	w.opts = append(w.opts, pulumi.ReplaceOnChanges([]string{annotationPath(stored.AttemptAnnotation)}))
	if c.plan.Adopt {
		// The adopted Job has another template and must not run again for that. The engine ignores
		// a trigger when it first appears, and makes a replacement from the program's own inputs.
		w.opts = append(w.opts, pulumi.IgnoreChanges(definitionFields), pulumi.ReplacementTrigger(j.definition))
	} else {
		w.opts = append(w.opts, pulumi.ReplaceOnChanges(definitionFields))
	}
	j.keepAsItIs(w, job)
	return func(resource pulumi.CustomResource) mark {
		if !c.ctx.RunningWithMocks() {
			c.checks = append(c.checks, outputOf(resource, "Metadata").ApplyT(func(any) (string, error) {
				return "", j.verifyInline()
			}).(pulumi.StringOutput))
		}
		m := c.gated(pulumi.Sprintf("%s %d", fromMetadata(resource, stored.FirstUID), int(c.Waiter)))
		m.wait = j.gate
		return m
	}
}

// compare returns what is remembered of the Job, and whether that has a definition which is not the program's.
func (j *jobRun) compare() (last stored.Job, changed bool, err error) {
	memory, err := j.memory()
	var definition string
	if err == nil && memory.Job.Definition != "" {
		err = outputs.Await(j.ctx.Context(), j.definition, &definition)
	}
	return memory.Job, definition != memory.Job.Definition, err
}

// nextAttempt is the value of the attempt annotation, whose change replaces the Job. A replacement
// trigger alone would not do, because the Go SDK drops it when a transform changes the resource.
func (j *jobRun) nextAttempt() (any, error) {
	last, changed, err := j.compare()
	if j.attempt = last.Attempt; changed && j.plan.Adopt {
		j.attempt++
	}
	if errors.Is(err, outputs.ErrUnknown) && !j.plan.Adopt {
		err = nil
	}
	if j.attempt == 0 {
		return nil, err
	}
	return strconv.Itoa(j.attempt), err
}

func (j *jobRun) gate(ctx context.Context, s session.Session) error {
	job, err := j.releaser.Applied(ctx)
	if err == nil && job != nil && j.plan.Adopt {
		err = j.verifyAdopted(job)
	}
	if err != nil || job == nil {
		return err
	}
	return j.runAgain(job, j.releaser.gate(ctx, s))
}

// runAgain arranges for a Job that has failed, or is gone without a result, to be replaced.
func (j *jobRun) runAgain(job *workload.Workload, verdict error) error {
	switch report, _ := errors.AsType[*rollout.Error](verdict); {
	case report != nil && report.Reason == rollout.ReasonJobFailed:
	case report != nil && report.Reason == rollout.ReasonDisrupted && !errors.Is(report, context.DeadlineExceeded):
		verdict = fmt.Errorf("%w\nThe next `pulumi up` runs the Job again", verdict)
	case report == nil || report.Reason != rollout.ReasonNotFound:
		return verdict
	case strings.HasPrefix(j.lastPassed, stored.FirstUID(&job.ObjectMeta)):
		return nil // It was done before it was collected, and only the way of waiting has changed.
	default:
		verdict = fmt.Errorf("%w\nThe next `pulumi up` runs the Job again", verdict)
	}
	return errors.Join(verdict, j.rememberFailure())
}

// onProviderFailure is runAgain for a Job that the provider waits for.
func (j *jobRun) onProviderFailure() pulumi.ResourceOption {
	return onError(j.ctx, "note the failure of "+j.name, func(args *pulumi.ErrorHookArgs) error {
		if args.FailedOperation != "create" {
			return nil
		}
		return j.rememberFailure()
	})
}

// rememberFailure makes the next update replace the Job, even if it is gone by then.
func (j *jobRun) rememberFailure() error {
	return j.rememberNow(func(memory *stored.Memory) { memory.Job = stored.Job{Attempt: j.attempt + 1} })
}

// verifyAdopted refuses to count an old run as this release's if it ran something else.
func (j *jobRun) verifyAdopted(applied *workload.Workload) error {
	runs := func(container corev1.Container) []string {
		return slices.Concat([]string{container.Image}, container.Command, container.Args)
	}
	if j.fitsEitherPod(func(wanted *corev1.PodSpec) bool {
		return slices.ContainsFunc(applied.Spec.Template.Spec.Containers, func(container corev1.Container) bool {
			return slices.Equal(runs(container), runs(wanted.Containers[0]))
		})
	}) {
		return nil
	}
	return fmt.Errorf("%s: the adopted Job ran another image or command than the program gives; %s", j.plan.Subject, j.howToRunAgain())
}

// fitsEitherPod is podFits for the program's pod, with its secrets inline or in their Secret.
func (j *jobRun) fitsEitherPod(fits func(wanted *corev1.PodSpec) bool) bool {
	result, _ := j.conceal()
	return j.podFits(result.given, fits) || j.podFits(result.sent, fits)
}

// podFits calls fits once the outputs in spec have resolved. A pod that is unknown gets the benefit of the doubt.
func (j *jobRun) podFits(spec *corev1.PodSpec, fits func(wanted *corev1.PodSpec) bool) bool {
	result, _ := j.conceal()
	var wanted corev1.PodSpec
	return outputs.Await(j.ctx.Context(), result.table.Resolve(spec), &wanted) != nil || fits(&wanted)
}

func (j *jobRun) howToRunAgain() string {
	var urn string
	_ = outputs.Await(j.ctx.Context(), j.Resources[plan.WorkloadKey].URN(), &urn) // The Job has been registered.
	return fmt.Sprintf("run it again with `pulumi up --replace '%s'`", urn)
}
