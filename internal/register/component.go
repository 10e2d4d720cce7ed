package register

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	autoscalingv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/autoscaling/v2"
	batchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	networkingv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/networking/v1"
	policyv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/policy/v1"
	rbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/service"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// componentType is the same for every kind, so that children keep their URNs when the kind changes.
const componentType = "servicedeploy:index:ServiceDeployment"

var converter = leaf.NewConverter(pod.WorkloadTypes()...)

// Wait is who waits for a workload.
type Wait int

// The ways to wait.
const (
	ByGate Wait = iota
	ByProvider
	ByNobody
)

// Settings are what a builder says about registering, rather than about Kubernetes objects.
type Settings struct {
	DependsOn  []pulumi.Resource
	Wait       Wait
	Rollout    rollout.Options
	StreamLogs bool
}

// Result holds the registered resources. Those that the plan did not ask for are nil.
type Result struct {
	Marker gate.Marker
	URL    pulumi.StringOutput

	ClaimNames     map[string]pulumi.StringOutput
	Claims         map[string]pulumi.CustomResource
	ServiceAccount *corev1.ServiceAccount
	Role           *rbacv1.Role
	RoleBinding    *rbacv1.RoleBinding
	NetworkPolicy  *networkingv1.NetworkPolicy

	Deployment *appsv1.Deployment
	Job        *batchv1.Job
	CronJob    *batchv1.CronJob

	Autoscaler *autoscalingv2.HorizontalPodAutoscaler
	Budget     *policyv1.PodDisruptionBudget
	Service    *corev1.Service
	Ingress    *networkingv1.Ingress
	Route      *apiextensions.CustomResource
}

// component registers one plan. After the first error its methods do nothing.
type component struct {
	Result
	Settings
	ctx     *pulumi.Context
	plan    *service.Plan
	state   *pulumi.ResourceState
	options *pulumi.ResourceOptions
	cluster gate.Cluster
	guard   *gate.Guard
	// children are the resources registered so far.
	children []pulumi.Resource
	// checks are outputs that fail if something known only later is wrong. The marker awaits them.
	checks pulumi.StringArray
	err    error

	// watch is the option for every Kubernetes object, and objects are those that have it.
	watch     pulumi.ResourceOption
	objects   []pulumi.Resource
	consumers []gate.Consumer
	// namespace is the workload's.
	namespace   pulumi.StringOutput
	claimOwners []*corev1.ConfigMap
	// memory returns what the last update stored. It blocks.
	memory func() (memory, error)

	// definition is a digest of what makes a Job run again.
	definition      pulumi.StringOutput
	attempt         int
	ignoresMutation atomic.Bool
}

// Service registers a plan that has its own workload.
func Service(ctx *pulumi.Context, plan *service.Plan, settings Settings, opts []pulumi.ResourceOption) (*Result, error) {
	c := newComponent(ctx, plan, settings, opts)
	c.addPrerequisites()
	prerequisites := slices.Clone(c.children)
	c.addNetwork()
	c.addWorkload(prerequisites)
	return &c.Result, c.err
}

func newComponent(ctx *pulumi.Context, plan *service.Plan, settings Settings, opts []pulumi.ResourceOption) *component {
	c := &component{Settings: settings, ctx: ctx, plan: plan, state: &pulumi.ResourceState{}, guard: gate.NewGuard(ctx, plan.LogicalName)}
	c.options, c.err = pulumi.NewResourceOptions(opts...)
	if c.err != nil {
		return c
	}
	c.DependsOn = slices.DeleteFunc(slices.Concat(c.DependsOn, c.options.DependsOn), isNil)
	if c.err = ctx.RegisterComponentResource(componentType, plan.LogicalName, c.state, opts...); c.err != nil {
		return c
	}
	c.cluster = gate.Locate(ctx, c.state)
	c.memory = sync.OnceValues(c.readMemory)
	c.watch, c.err = c.guard.Watch(c.waiting(), c.options.RetainOnDelete)
	for _, warning := range plan.Warnings {
		c.err = errors.Join(c.err, ctx.Log.Warn(warning, nil))
	}
	return c
}

// childOptions are for every child. The engine passes providers, protection and transforms down
// by itself, but not dependencies.
func (c *component) childOptions(extra ...pulumi.ResourceOption) []pulumi.ResourceOption {
	opts := []pulumi.ResourceOption{pulumi.Parent(c.state), pulumi.DependsOn(c.DependsOn)}
	for _, inputs := range c.options.DependsOnInputs {
		opts = append(opts, pulumi.DependsOnInputs(inputs))
	}
	return append(opts, extra...)
}

// add registers object as a child, with one of the SDK's constructors.
func add[A any, R pulumi.Resource](
	c *component, construct func(*pulumi.Context, string, *A, ...pulumi.ResourceOption) (R, error),
	suffix string, object any, opts ...pulumi.ResourceOption,
) (resource R) {
	if c.err != nil || leaf.IsNil(object) {
		return resource
	}
	args, err := leaf.Args[A](converter, c.plan.Outputs, object)
	if err != nil {
		c.err = fmt.Errorf("%s: %w", c.plan.Subject, err)
		return resource
	}
	if resource, c.err = construct(c.ctx, c.plan.LogicalName+suffix, args, c.kubernetesOptions(opts...)...); c.err == nil {
		c.children, c.objects = append(c.children, resource), append(c.objects, resource)
	}
	return resource
}

func (c *component) kubernetesOptions(extra ...pulumi.ResourceOption) []pulumi.ResourceOption {
	if c.options.Version != "" {
		extra = append(extra, pulumi.Version(c.options.Version))
	}
	if c.options.PluginDownloadURL != "" {
		extra = append(extra, pulumi.PluginDownloadURL(c.options.PluginDownloadURL))
	}
	return c.childOptions(append(extra, c.watch)...)
}

// mark registers the marker as the last child.
func (c *component) mark(mark gate.Mark) {
	if c.err != nil {
		return
	}
	if len(c.checks) > 0 {
		mark.Identity = append(pulumi.StringArray{mark.Identity}, c.checks...).ToStringArrayOutput().Index(pulumi.Int(0))
	}
	mark.Finish = c.finish
	c.Marker, c.err = c.guard.Mark(mark, c.childOptions(pulumi.DependsOn(c.children))...)
}
