package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Settings are what a builder says about registering, rather than about Kubernetes objects.
type Settings struct {
	DependsOn []pulumi.Resource
	Waiter    stored.Waiter
	// Always makes the gate judge an unchanged workload too.
	Always     bool
	Rollout    rollout.Options
	StreamLogs bool
	// OnCheckFailure may be nil.
	OnCheckFailure func(*check.Error)
}

// Result holds what was registered.
type Result struct {
	Marker              Marker
	URL, Host, HostPort pulumi.StringOutput
	// PodHost is nil for any kind but a StatefulSet.
	PodHost func(number int) pulumi.StringOutput
	// Resources are by the keys of the plan's objects, and Others are its extra ones.
	Resources, Others map[string]pulumi.CustomResource
	Claims            []plan.Claim
}

// component registers one plan. After the first error its methods do nothing.
type component struct {
	Result
	Settings
	*guard
	plan *plan.Plan
	// table is the plan's outputs, and those that registering adds.
	table   outputs.Table
	state   *pulumi.ResourceState
	options *pulumi.ResourceOptions
	// children are the resources that the marker waits for, and written is what happens to each by its key.
	children []pulumi.Resource
	written  map[string]*write
	// checks are outputs that fail if something known only later is wrong. The marker awaits them.
	checks pulumi.StringArray
	// services name the Services that lead to its pods.
	services pulumi.StringArray
	// memory returns what the last update stored. It blocks.
	memory func() (stored.Memory, error)
	// conceal returns the pod as it is sent, with its secrets moved to a Secret. It blocks.
	conceal func() (concealed, error)
	// job is nil for any other kind.
	job *jobRun
	// safe and early are nil unless the workload has checks, a canary, a soak or a rollback.
	safe  *release.Safe
	early *earlyGate
	err   error
}

// Service registers a plan that has its own workload.
func Service(ctx *pulumi.Context, p *plan.Plan, settings Settings, opts []pulumi.ResourceOption) (*Result, error) {
	c := newComponent(ctx, p, settings, opts)
	c.addStage(plan.Prerequisite)
	prerequisites := slices.Clone(c.children)
	if p.Workload.Safe == nil {
		c.addNetwork()
	}
	c.addWorkload(prerequisites)
	return &c.Result, c.err
}

func newComponent(ctx *pulumi.Context, p *plan.Plan, settings Settings, opts []pulumi.ResourceOption) *component {
	c := &component{Settings: settings, guard: newGuard(ctx, p.LogicalName), plan: p, state: &pulumi.ResourceState{}, written: map[string]*write{}}
	none := pulumi.String("").ToStringOutput()
	c.Result = Result{
		URL: none, Host: none, HostPort: none, Claims: p.Claims,
		Resources: map[string]pulumi.CustomResource{}, Others: map[string]pulumi.CustomResource{},
	}
	c.memory = sync.OnceValues(c.readMemory)
	if c.options, c.err = pulumi.NewResourceOptions(opts...); c.err == nil {
		const fix = "for a copy in another namespace, pass the option that servicedeploy.NewScope returns, or use WithLogicalName"
		if err := outputs.TakeName(ctx, c.options.Parent, stored.ComponentType, p.LogicalName, fix); err != nil {
			c.err = fmt.Errorf("%s: %w", p.Subject, err)
		}
	}
	if c.err == nil {
		c.DependsOn = slices.DeleteFunc(slices.Concat(c.DependsOn, c.options.DependsOn), isNil)
		c.err = ctx.RegisterComponentResource(stored.ComponentType, p.LogicalName, c.state, opts...)
	}
	if c.err != nil {
		c.locateBy(nil)
		return c
	}
	c.status = c.state
	c.locateBy(c.state)
	c.table.Include(p.Outputs)
	for placeholder, text := range p.UnknownInAdoption {
		c.table.Bind(placeholder, unknownInPreview(ctx, pulumi.String(text).ToStringOutput(), c.predatesMemory))
	}
	for _, warning := range p.Warnings {
		c.err = errors.Join(c.err, ctx.Log.Warn(warning, nil))
	}
	return c
}

func (c *component) addStage(stage plan.Stage, opts ...pulumi.ResourceOption) {
	for _, object := range c.plan.Objects {
		if object.Stage != stage {
			continue
		}
		var steps release.Steps
		if service, ok := object.Value.(*corev1.Service); ok {
			if c.safe != nil && object.Key == plan.ServiceKey {
				service = service.DeepCopy()
				c.annotateRollbacks(&service.ObjectMeta)
				object.Value, steps.BeforeWrite = service, []release.Step{c.early.hold}
			}
			steps = steps.And(release.RenamePorts)
		}
		c.add(object, steps, opts...)
	}
	if stage == plan.Prerequisite {
		c.declareClaims()
		c.warnOfLinks()
	}
}

// add registers an object as a child, and fills the placeholders that stand for it.
func (c *component) add(object plan.Object, steps release.Steps, opts ...pulumi.ResourceOption) {
	if c.err != nil {
		return
	}
	create := release.Create{Workload: object.Stage == plan.Running, MayExist: object.Retain || c.options.RetainOnDelete, Patience: patience(c.Rollout)}
	written, hooks, err := c.watch("the "+object.Key, create, steps)
	var resource pulumi.CustomResource
	if err == nil {
		opts = c.childOptions(append(opts, hooks, c.objectOptions(object))...)
		resource, err = object.Construct(c.ctx, c.plan.LogicalName+object.Suffix, c.table, object.Value, opts...)
	}
	if err != nil {
		c.err = fmt.Errorf("%s: %w", c.plan.Subject, err)
		return
	}
	c.Resources[object.Key], c.written[object.Key], c.children = resource, written, append(c.children, resource)
	if object.Extra {
		c.Others[object.Key] = resource
	}
	if object.NameSlot != "" {
		name := pulumi.String(c.plan.Name).ToStringOutput()
		if !c.plan.ExactNames { // Mocks may name nothing.
			name = fromMetadata(resource, func(m *metav1.ObjectMeta) string { return cmp.Or(m.Name, c.plan.Name) })
		}
		c.table.Bind(object.NameSlot, name)
	}
	if object.UIDSlot != "" {
		c.table.Bind(object.UIDSlot, unknownInPreview(c.ctx, uidOf(resource), written.created.Load))
	}
}

// specOf returns the spec of a plan's object as a tree, or nil.
func specOf(value any) any { return outputs.Tree(value).(release.Tree)["spec"] }

// addNetwork registers the Service and the ways in to it.
func (c *component) addNetwork(opts ...pulumi.ResourceOption) {
	c.addStage(plan.Networking, opts...)
	service := c.Resources[plan.ServiceKey]
	if service == nil {
		return
	}
	c.services = append(c.services, c.table[plan.ServiceName])
	address := c.plan.Address
	if address.Namespace == "" {
		address.Namespace = c.table.Add(namespaceOf(service))
	}
	resolve := func(text string) pulumi.StringOutput { return c.table.Input(text).ToStringOutput() }
	c.URL, c.Host, c.HostPort = resolve(address.URL(plan.ServiceName)), resolve(address.Host(plan.ServiceName)), resolve(address.HostPort(plan.ServiceName))
	if c.plan.GaveURL && !c.plan.ExactNames {
		c.checks = append(c.checks, c.table[plan.ServiceName].ApplyT(func(actual string) (string, error) {
			if actual != c.plan.Name {
				return "", fmt.Errorf("%s: URL: the adopted Service is named %q, so the builder's URL is wrong; use the URL that Deploy returns", c.plan.Subject, actual)
			}
			return actual, nil
		}).(pulumi.StringOutput))
	}
}

// addMarker registers the marker as the last child.
func (c *component) addMarker(m mark) {
	if c.err != nil {
		return
	}
	m = c.withConditions(m)
	if len(c.checks) > 0 {
		m.identity = append(pulumi.StringArray{m.identity}, c.checks...).ToStringArrayOutput().Index(pulumi.Int(0))
	}
	m.finish = c.finish
	c.Marker, c.err = c.mark(m, c.childOptions(pulumi.DependsOn(c.children))...)
	c.sweepVersions(c.Resources[plan.WorkloadKey], c.Marker)
}
