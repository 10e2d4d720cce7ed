package servicedeploy

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/register"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/service"
)

// Deploy registers the service as a Deployment behind a Service. Calls that are only for Jobs and
// CronJobs have no effect.
//
// opts apply to the service's component. Its parent, provider, protection and dependencies reach
// every child, and IgnoreChanges and Timeouts reach the workload.
func (b *ServiceDeployment) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*Service, error) {
	result, err := b.deploy(ctx, "Deploy", service.RenderDeployment, opts)
	if err != nil {
		return nil, err
	}
	return newService(result), nil
}

// DeployAsJob registers the service as a Job, and waits for it to complete. A changed Job runs
// once more, an unchanged one does not, and a failed one runs again on the next update. The main
// container's ports and probes, and calls about scaling and routing, have no effect.
func (b *ServiceDeployment) DeployAsJob(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*Job, error) {
	result, err := b.deploy(ctx, "DeployAsJob", service.RenderJob, opts)
	if err != nil {
		return nil, err
	}
	return &Job{Workload: newWorkload(result), Job: result.Job}, nil
}

// DeployAsCronJob registers the service as a CronJob. Nothing waits for its runs. The same calls
// have no effect as with DeployAsJob.
func (b *ServiceDeployment) DeployAsCronJob(ctx *pulumi.Context, schedule Schedule, opts ...pulumi.ResourceOption) (*CronJob, error) {
	result, err := b.deploy(ctx, "DeployAsCronJob", func(definition *service.Definition) (*service.Plan, problem.List) {
		return service.RenderCronJob(definition, schedule.Cron, schedule.TimeZone)
	}, opts)
	if err != nil {
		return nil, err
	}
	return &CronJob{Workload: newWorkload(result), CronJob: result.CronJob}, nil
}

func (b *ServiceDeployment) deploy(
	ctx *pulumi.Context, call string, render func(*service.Definition) (*service.Plan, problem.List), opts []pulumi.ResourceOption,
) (*register.Result, error) {
	plan, problems := render(b.model())
	opts = checkFinalCall(&problems, call, ctx, opts)
	if len(b.model().After) > 0 {
		problems.Addf("After", "it orders the members of a Group; deploy the service in one, or use DependsOn")
	}
	if err := problems.Err(plan.Subject); err != nil {
		return nil, err
	}
	return register.Service(ctx, plan, *b.settings(), opts)
}

// checkFinalCall returns the options to register with.
func checkFinalCall(problems *problem.List, call string, ctx *pulumi.Context, opts []pulumi.ResourceOption) []pulumi.ResourceOption {
	if ctx == nil {
		problems.Addf(call, "the context is nil; pass the one that pulumi.Run gave you")
	}
	return register.CheckOptions(problems, call, opts)
}
