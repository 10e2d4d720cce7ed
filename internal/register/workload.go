package register

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	autoscalingv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/autoscaling/v2"
	batchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	policyv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/policy/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	core "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/service"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/waitdefaults"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// addWorkload registers the workload once prerequisites exist, and then the marker.
func (c *component) addWorkload(prerequisites []pulumi.Resource) {
	if c.err != nil {
		return
	}
	var noteWrites pulumi.ResourceOption
	noteWrites, c.err = c.guard.NoteWrites()
	opts := pulumi.Composite(pulumi.DependsOn(prerequisites), c.workloadOptions(), noteWrites)
	switch {
	case c.plan.Deployment != nil:
		c.addDeployment(opts)
	case c.plan.Job != nil:
		c.addJob(opts)
	default:
		c.CronJob = add(c, batchv1.NewCronJob, "", c.plan.CronJob, opts, c.adopting("", "kubernetes:batch/v1:CronJob"))
		if c.CronJob != nil {
			c.checkSources(c.CronJob.Metadata)
			c.mark(c.CronJob.Metadata.Uid().Elem(), nil)
		}
	}
}

func (c *component) addDeployment(opts pulumi.ResourceOption) {
	plan := c.plan
	spec := plan.Deployment.Spec
	c.chooseWait(plan.Deployment.Annotations)

	scale := gate.Scale{Service: plan.Name, Autoscaled: spec.Replicas == nil}
	var minReplicas int32
	if scale.Autoscaled {
		scale.Least, scale.Most = *plan.Autoscaler.Spec.MinReplicas, plan.Autoscaler.Spec.MaxReplicas
		minReplicas = scale.Least
	} else {
		scale.Least, scale.Most = *spec.Replicas, *spec.Replicas
	}
	handover, err := c.guard.Handover(c.cluster, scale)
	c.err = errors.Join(c.err, err)
	if c.Deployment = add(c, appsv1.NewDeployment, "", plan.Deployment, opts, handover, c.adopting("", deploymentType)); c.Deployment == nil {
		return
	}
	plan.Outputs.Bind(service.DeploymentName, c.nameOf(c.Deployment.Metadata))
	c.Autoscaler = add(c, autoscalingv2.NewHorizontalPodAutoscaler, "-autoscaler", plan.Autoscaler,
		pulumi.DependsOn([]pulumi.Resource{c.Deployment}),
		c.adopting("-autoscaler",
			"kubernetes:autoscaling/v2:HorizontalPodAutoscaler", "kubernetes:autoscaling/v2beta2:HorizontalPodAutoscaler",
			"kubernetes:autoscaling/v2beta1:HorizontalPodAutoscaler", "kubernetes:autoscaling/v1:HorizontalPodAutoscaler"))
	c.Budget = add(c, policyv1.NewPodDisruptionBudget, "-pdb", plan.Budget,
		c.adopting("-pdb", "kubernetes:policy/v1:PodDisruptionBudget", "kubernetes:policy/v1beta1:PodDisruptionBudget"))

	c.checkSources(c.Deployment.Metadata)
	// The digest tells apart two writes within one second, and sees what is not in the Deployment.
	identity := pulumi.Sprintf("%s %s", gate.LastWrite(c.Deployment.Metadata), plan.Outputs.PublicDigest([]any{spec, minReplicas, c.Wait}))
	wait := c.rollout(rollout.KindDeployment, c.Deployment.Metadata, c.Deployment.Spec, spec.Template)
	wait.MinReplicas = minReplicas
	c.markWaiting(identity, wait)
}

func (c *component) addJob(opts pulumi.ResourceOption) {
	plan := c.plan
	job := plan.Job
	job.Annotations[labels.Owner] = c.owner()
	if job.Spec.Suspend != nil {
		c.Wait = ByNobody
	}
	c.chooseWait(job.Annotations)
	if deadline := job.Spec.ActiveDeadlineSeconds; deadline != nil && c.Rollout.Timeout == 0 {
		c.Rollout.Timeout = max(waitdefaults.Timeout, time.Duration(*deadline)*time.Second+time.Minute)
	}
	if c.Wait != ByNobody {
		// The provider replaces a Job that has not completed, so a failed one runs again.
		job.Annotations[labels.ReplaceUnready] = "true"
		noOverlap, err := c.guard.NoOverlap(plan.Name, c.waiting())
		c.err = errors.Join(c.err, err)
		opts = pulumi.Composite(opts, noOverlap)
	}
	// Kubernetes would change the last two in place, and the Job would not run again.
	definition := []string{"spec.template", "spec.backoffLimit", "spec.activeDeadlineSeconds"}
	rerun := pulumi.ReplaceOnChanges(definition)
	if plan.Adopt {
		// The adopted Job has another template and must not run again for that. The engine ignores
		// a trigger when it first appears, and makes a replacement from the program's own inputs.
		trigger := plan.Outputs.Digest([]any{job.Spec.Template, job.Spec.BackoffLimit, job.Spec.ActiveDeadlineSeconds})
		rerun = pulumi.Composite(pulumi.IgnoreChanges(definition), pulumi.ReplacementTrigger(trigger))
	}
	if c.Job = add(c, batchv1.NewJob, "", job, opts, rerun, c.adopting("", jobType)); c.Job == nil {
		return
	}
	c.checkSources(c.Job.Metadata)
	wait := c.rollout(rollout.KindJob, c.Job.Metadata, c.Job.Spec, job.Spec.Template)
	if plan.Adopt {
		wait.Verify = c.verifyAdoptedJob
	}
	c.markWaiting(pulumi.Sprintf("%s %d", c.Job.Metadata.Uid().Elem(), int(c.Wait)), wait)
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
	if err := errors.Join(gate.Decode(c.ctx.Context(), inputs.ToStringArrayOutput(), &wanted), gate.Decode(c.ctx.Context(), c.Job.URN(), &urn)); err != nil {
		return err
	}
	if slices.ContainsFunc(applied.Spec.Containers, func(container core.Container) bool { return slices.Equal(runs(container), wanted) }) {
		return nil
	}
	return fmt.Errorf("%s: the adopted Job ran another image or command than the program gives; run it again with `pulumi up --replace '%s'`",
		c.plan.Subject, urn)
}

// chooseWait turns the provider's wait off, unless it is wanted or the gate cannot take its place.
func (c *component) chooseWait(annotations map[string]string) {
	switch c.Wait {
	case ByGate:
		annotations[labels.WaitFor] = c.plan.Outputs.Add(c.cluster.WaitFor())
	case ByNobody:
		annotations[labels.WaitFor] = labels.Exists
	case ByProvider:
	}
}

func (c *component) waiting() gate.Waiting {
	return gate.Waiting{Cluster: c.cluster, Status: c.state, Options: c.Rollout, StreamLogs: c.StreamLogs}
}

func (c *component) rollout(kind rollout.Kind, metadata, spec pulumi.Output, template core.PodTemplateSpec) gate.Rollout {
	var inputs leaf.Table
	if c.err == nil {
		inputs, c.err = c.plan.Outputs.Used(template)
	}
	return gate.Rollout{
		Waiting: c.waiting(), Kind: kind, Metadata: metadata, Spec: spec,
		Sources: c.plan.Sources, Inputs: inputs, Owners: c.plan.Owners,
	}
}

func (c *component) markWaiting(identity pulumi.StringOutput, wait gate.Rollout) {
	wait.OnlyVerify = c.Wait != ByGate
	if wait.OnlyVerify && wait.Verify == nil {
		c.mark(identity, nil)
		return
	}
	c.mark(identity, func() error { return wait.Wait(c.ctx) })
}

// checkSources compares namespaces that the pod could not, because the provider chooses its own.
func (c *component) checkSources(workload metav1.ObjectMetaOutput) {
	if c.plan.Address.Namespace != "" {
		return
	}
	for _, object := range c.plan.Sources {
		if object.Namespace != nil {
			c.checks = append(c.checks, object.NameIn(c.plan.Subject, workload.Namespace().Elem()))
		}
	}
}
