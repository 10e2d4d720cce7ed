package register

import (
	"errors"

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
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/service"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// addWorkload registers the workload once prerequisites exist, and then the marker.
func (c *component) addWorkload(prerequisites []pulumi.Resource) {
	if c.err != nil {
		return
	}
	opts := pulumi.Composite(pulumi.DependsOn(prerequisites), c.workloadOptions())
	switch {
	case c.plan.Deployment != nil:
		c.addDeployment(opts)
	case c.plan.Job != nil:
		c.addJob(opts)
	default:
		c.addCronJob(opts)
	}
}

func (c *component) addCronJob(opts pulumi.ResourceOption) {
	cronJob := c.plan.CronJob
	cronJob.Spec.ConcurrencyPolicy = withoutDryRun(c, cronJob.Spec.ConcurrencyPolicy)
	if c.CronJob = add(c, batchv1.NewCronJob, "", cronJob, opts, c.adopting("", "kubernetes:batch/v1:CronJob")); c.CronJob == nil {
		return
	}
	c.applied(c.CronJob.Metadata)
	c.consume(cronJob.Spec, c.CronJob.Metadata, c.CronJob.Spec)
	c.mark(gate.Mark{Identity: gate.UnknownInPreview(c.ctx, c.CronJob.Metadata.Uid().Elem(), c.guard.WriteOf(c.CronJob).Created)})
}

func (c *component) addDeployment(opts pulumi.ResourceOption) {
	plan := c.plan
	spec := &plan.Deployment.Spec
	pod.HideOutput(&spec.Template.Spec, &plan.Outputs, c.chooseWait(plan.Deployment.Annotations))
	if spec.Strategy.RollingUpdate != nil { // The dry run catches a move to Recreate, which can be refused in an adoption.
		spec.Strategy.Type = withoutDryRun(c, spec.Strategy.Type)
	}
	if budget := plan.Budget; budget != nil {
		budget.Spec.UnhealthyPodEvictionPolicy = new(withoutDryRun(c, *budget.Spec.UnhealthyPodEvictionPolicy))
	}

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

	c.applied(c.Deployment.Metadata)
	c.consume(spec, c.Deployment.Metadata, c.Deployment.Spec)
	// The digest tells apart two writes within one second, and sees what is not in the Deployment.
	identity := pulumi.Sprintf("%s %s", gate.LastWrite(c.Deployment.Metadata), plan.Outputs.PublicDigest([]any{spec, minReplicas, c.Wait}))
	wait := c.rollout(rollout.KindDeployment, c.Deployment.Metadata, c.Deployment.Spec, spec.Template)
	wait.MinReplicas = minReplicas
	c.mark(c.waitingMark(c.Deployment, identity, wait))
}

// chooseWait turns the provider's wait off, unless it is wanted or the gate cannot take its place. It
// returns whether the provider waits.
func (c *component) chooseWait(annotations map[string]string) pulumi.BoolOutput {
	switch c.Wait {
	case ByGate:
		for key, value := range c.cluster.NoProviderWait() {
			annotations[key] = c.plan.Outputs.Add(value)
		}
		return c.cluster.Unreachable()
	case ByNobody:
		annotations[labels.WaitFor], annotations[labels.SkipAwait] = labels.Exists, "true"
	case ByProvider:
	}
	return pulumi.Bool(c.Wait == ByProvider).ToBoolOutput()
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

func (c *component) waitingMark(workload pulumi.Resource, identity pulumi.StringOutput, wait gate.Rollout) gate.Mark {
	mark := gate.Mark{Identity: identity, Workload: c.guard.WriteOf(workload)}
	if wait.OnlyVerify = c.Wait != ByGate; !wait.OnlyVerify || wait.Verify != nil {
		mark.Wait = func() error { return wait.Wait(c.ctx) }
	}
	return mark
}

// consume notes an object that keeps using the Secrets and ConfigMaps in its spec.
func (c *component) consume(spec any, metadata, applied pulumi.Output) {
	c.consumers = append(c.consumers, gate.Consumer{Wanted: c.plan.Outputs.Resolve(spec), Metadata: metadata, Applied: applied})
}

// applied notes the workload's namespace, and compares those that the pod could not because the provider chooses its own.
func (c *component) applied(workload metav1.ObjectMetaOutput) {
	c.namespace = namespaceOf(workload)
	if c.plan.Address.Namespace != "" {
		return
	}
	for _, object := range c.plan.Sources {
		if object.Namespace != nil {
			c.checks = append(c.checks, object.NameIn(c.plan.Subject, workload.Namespace().Elem()))
		}
	}
}
