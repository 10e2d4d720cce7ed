package servicedeploy

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Deploy registers the service as a Deployment behind a Service. A call that is only for another
// kind has no effect, and gets a warning unless it came from shared defaults.
//
// opts apply to the service's component. Its parent, provider, protection and dependencies reach
// every child, and IgnoreChanges reaches the workload.
//
// The Delete of [pulumi.Timeouts] reaches the workload too. For the other two, use WithTimeout. A nil among others in
// [pulumi.DependsOn] is an error, because the SDK cannot read that option.
func (b *ServiceDeployment) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*Service, error) {
	return deploy(ctx, b, "Deploy", plan.Deployment, newService, opts)
}

// DeployAsJob registers the service as a Job, and waits for it to complete. A changed Job runs
// once more, an unchanged one does not, and a failed one runs again on the next update. The main
// container's ports and probes, and calls about scaling and routing, have no effect.
//
// A change is another pod, trigger or setting than the TTL, or another value in a Secret or ConfigMap that the pod
// uses. Other annotations, another TTL or another way to wait apply from the next run. What a mutating webhook does is
// no change. A change that only a transform makes is then missed, so add WithRerunTrigger.
//
// Two versions never run together. A new one waits for an earlier one that still runs, and suspends one that has not
// started, or that only an injected proxy keeps running. That does not hold under WaitNever, or where the cluster is
// not known.
//
// A Job that completed and was deleted stays done until the stack is refreshed. One that failed and was deleted runs
// again. If the gate never saw it fail, one update says so and the next runs it. Where the cluster is not known, or its
// Jobs may not be listed, a change to a deleted Job's annotations fails with NotFound. Before Pulumi 3.219, so does a
// deleted Job that failed under WaitByProvider. In both cases `pulumi up --refresh` runs it again.
func (b *ServiceDeployment) DeployAsJob(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*Job, error) {
	return deploy(ctx, b, "DeployAsJob", plan.Job, newJob, opts)
}

// DeployAsCronJob registers the service as a CronJob. Nothing waits for its runs. The same calls
// have no effect as with DeployAsJob.
func (b *ServiceDeployment) DeployAsCronJob(ctx *pulumi.Context, schedule Schedule, opts ...pulumi.ResourceOption) (*CronJob, error) {
	scheduled := b.snapshot()
	scheduled.model().Runs.Schedule = plan.Schedule(schedule)
	return deploy(ctx, scheduled, "DeployAsCronJob", plan.CronJob, newCronJob, opts)
}

// deploy registers b as a workload of that kind, and has wrap make the public result.
func deploy[R any](
	ctx *pulumi.Context, b *ServiceDeployment, call string, kind plan.Kind, wrap func(*engine.Result) *R, opts []pulumi.ResourceOption,
) (*R, error) {
	rendered, problems := plan.Render(kind, b.model())
	opts = checkFinalCall(&problems, call, ctx, opts)
	checkTimeouts(&problems, opts)
	engine.RefuseImport(&problems, opts)
	b.checkWaiter(&problems, rendered)
	if len(b.model().After) > 0 {
		problems.Addf("After", "it orders the members of a Group; deploy the service in one, or use DependsOn")
	}
	if err := problems.Err(rendered.Subject); err != nil {
		return nil, err
	}
	result, err := engine.Service(ctx, rendered, b.engineSettings(), opts)
	if err != nil {
		return nil, err
	}
	return wrap(result), nil
}

// checkFinalCall records a nil context or a bad option as a problem, and returns the options to register with.
func checkFinalCall(problems *problem.List, call string, ctx *pulumi.Context, opts []pulumi.ResourceOption) []pulumi.ResourceOption {
	if ctx == nil {
		problems.Addf(call, "the context is nil; pass the one that pulumi.Run gave you")
	}
	return engine.CheckOptions(problems, call, opts)
}
