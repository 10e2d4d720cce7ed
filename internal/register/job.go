package register

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	core "k8s.io/api/core/v1"
	k8smeta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/waitdefaults"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// definitionFields make a Job run again. Kubernetes would change the last two in place.
var definitionFields = []string{"spec.template", "spec.backoffLimit", "spec.activeDeadlineSeconds"}

func (c *component) addJob(opts pulumi.ResourceOption) {
	plan := c.plan
	job := plan.Job
	job.Annotations[labels.Owner] = c.owner()
	if job.Spec.Suspend != nil {
		c.Wait = ByNobody
	}
	c.warnOfLeak(pod.ExposesSecrets(&job.Spec.Template.Spec, plan.Outputs, c.chooseWait(job.Annotations)))
	if deadline := job.Spec.ActiveDeadlineSeconds; deadline != nil && c.Rollout.Timeout == 0 {
		c.Rollout.Timeout = max(waitdefaults.Timeout, time.Duration(*deadline)*time.Second+time.Minute)
	}
	if c.Wait != ByNobody {
		// The provider replaces a Job that has not completed, so a failed one runs again.
		job.Annotations[labels.ReplaceUnready] = "true"
		noOverlap, err := c.guard.NoOverlap(plan.Name, c.waiting())
		c.err = errors.Join(c.err, err)
		opts = pulumi.Composite(opts, noOverlap, gate.KeepJobAnnotations())
	}
	if source.NamingOf(c.ctx, string(jobType)) == source.NoNames {
		job.Name = plan.LogicalName
		opts = pulumi.Composite(opts, pulumi.IgnoreChanges([]string{"metadata.name"}))
	}
	c.definition = plan.Outputs.Digest([]any{job.Spec.Template, job.Spec.BackoffLimit, job.Spec.ActiveDeadlineSeconds})
	job.Annotations[labels.Attempt] = plan.Outputs.Add(leaf.Later(c.nextAttempt))
	opts = pulumi.Composite(opts, pulumi.ReplaceOnChanges([]string{gate.AnnotationPath(labels.Attempt)}))
	if plan.Adopt {
		// The adopted Job has another template and must not run again for that. The engine ignores
		// a trigger when it first appears, and makes a replacement from the program's own inputs.
		opts = pulumi.Composite(opts, pulumi.IgnoreChanges(definitionFields), pulumi.ReplacementTrigger(c.definition))
	} else {
		opts = pulumi.Composite(opts, pulumi.ReplaceOnChanges(definitionFields))
		if !c.ctx.RunningWithMocks() {
			opts = pulumi.Composite(opts, pulumi.Transforms([]pulumi.ResourceTransform{c.ignoreMutation}))
		}
	}
	if c.Job = add(c, batchv1.NewJob, "", job, opts, c.adopting("", jobType)); c.Job == nil {
		return
	}
	c.applied(c.Job.Metadata)
	wait := c.rollout(rollout.KindJob, c.Job.Metadata, c.Job.Spec, job.Spec.Template)
	if plan.Adopt {
		wait.Verify = c.verifyAdoptedJob
	}
	mark := c.waitingMark(c.Job, pulumi.Sprintf("%s %d", c.Job.Metadata.Uid().Elem(), int(c.Wait)), wait)
	if run := mark.Wait; run != nil {
		mark.Wait = func() error { return c.afterJobWait(run()) }
	}
	c.mark(mark)
}

// nextAttempt is the value of the attempt annotation, whose change replaces the Job. A replacement
// trigger would not do, because the Go SDK drops it when a transform changes the resource.
func (c *component) nextAttempt() (any, error) {
	m, err := c.memory()
	if err != nil {
		return nil, err
	}
	c.attempt = m.Job.Attempt
	if c.plan.Adopt && m.Job.Definition != "" {
		var definition string
		if err := leaf.Await(c.ctx.Context(), c.definition, &definition); err != nil {
			return nil, err
		}
		if definition != m.Job.Definition {
			c.attempt++
		}
	}
	if c.attempt == 0 {
		return nil, nil
	}
	return strconv.Itoa(c.attempt), nil
}

// ignoreMutation keeps an unchanged Job from being replaced for what a webhook did to it. The provider
// compares the program with the object that the cluster stored. Only a transform can set an option this late.
func (c *component) ignoreMutation(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
	var definition string
	if m, err := c.memory(); err != nil || m.Job.Definition == "" || leaf.Await(c.ctx.Context(), c.definition, &definition) != nil || definition != m.Job.Definition {
		return nil
	}
	c.ignoresMutation.Store(true)
	args.Opts.IgnoreChanges = slices.Concat(args.Opts.IgnoreChanges, definitionFields)
	return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
}

// finishJob returns what to remember of a Job that has not failed.
func (c *component) finishJob(old rememberedJob) (rememberedJob, error) {
	write := c.guard.WriteOf(c.Job)
	var metadata k8smeta.ObjectMeta
	if leaf.Await(c.ctx.Context(), c.Job.Metadata, &metadata) != nil {
		return old, nil // The update left it out.
	}
	next := rememberedJob{UID: string(metadata.UID)}
	next.Attempt, _ = strconv.Atoi(metadata.Annotations[labels.Attempt])
	switch {
	case write.Created() && write.Mutated() || c.plan.Adopt && write.Planned():
		return next, leaf.Await(c.ctx.Context(), c.definition, &next.Definition)
	case write.Created():
		return rememberedJob{Attempt: next.Attempt}, nil
	case c.ignoresMutation.Load() && next.UID != old.UID:
		return old, fmt.Errorf("%s: an interrupted update left another version of the Job than the program gives; run `pulumi up` again", c.plan.Subject)
	default:
		return old, nil
	}
}

// afterJobWait arranges for a Job that has failed, or is gone without a result, to run again.
func (c *component) afterJobWait(verdict error) error {
	report, _ := errors.AsType[*rollout.Error](verdict)
	if report == nil || report.Reason != rollout.ReasonJobFailed && report.Reason != rollout.ReasonNotFound {
		return verdict
	}
	var metadata k8smeta.ObjectMeta
	if err := leaf.Await(c.ctx.Context(), c.Job.Metadata, &metadata); err != nil {
		return errors.Join(verdict, err)
	}
	switch {
	case report.Reason == rollout.ReasonJobFailed:
	case strings.HasPrefix(c.guard.LastPassed(), string(metadata.UID)):
		return nil // It was done before it was collected, and only the way of waiting has changed.
	default:
		verdict = fmt.Errorf("%w\nThe next `pulumi up` runs the Job again", verdict)
	}
	return errors.Join(verdict, c.rememberFailure())
}

// warnOfLeak is for a Job, which would run again if its pod were changed to hide its output.
func (c *component) warnOfLeak(exposed pulumi.BoolOutput) {
	pulumi.All(c.state.URN(), exposed).ApplyT(func(values []any) (bool, error) {
		if !values[1].(bool) {
			return false, nil
		}
		return true, c.ctx.Log.Warn(c.plan.Subject+": the provider waits for this Job, and if it fails, prints its last output and stores it "+
			"unencrypted, secrets included. Let the gate wait, or set TerminationMessagePolicy to File with EditContainer, which runs the Job again", nil)
	})
}

// owner tells this component from others. Its URN would not do: an input made from that depends on
// the component's children, and so on itself.
func (c *component) owner() string {
	parentType := ""
	if c.options.Parent != nil {
		parentType = c.options.Parent.PulumiResourceType()
	}
	return path.Join(c.ctx.Project(), c.ctx.Stack(), parentType, c.plan.LogicalName)
}

// verifyAdoptedJob refuses to count an old run as this release's if it ran something else.
func (c *component) verifyAdoptedJob(applied *core.PodTemplateSpec) error {
	runs := func(container core.Container) []string {
		return slices.Concat([]string{container.Image}, container.Command, container.Args)
	}
	var inputs pulumi.StringArray
	for _, text := range runs(c.plan.Job.Spec.Template.Spec.Containers[0]) {
		inputs = append(inputs, c.plan.Outputs.Input(text))
	}
	var wanted []string
	var urn string
	if err := errors.Join(leaf.Await(c.ctx.Context(), inputs.ToStringArrayOutput(), &wanted), leaf.Await(c.ctx.Context(), c.Job.URN(), &urn)); err != nil {
		return err
	}
	if slices.ContainsFunc(applied.Spec.Containers, func(container core.Container) bool { return slices.Equal(runs(container), wanted) }) {
		return nil
	}
	return fmt.Errorf("%s: the adopted Job ran another image or command than the program gives; run it again with `pulumi up --replace '%s'`",
		c.plan.Subject, urn)
}
