package engine

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/report"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/takeover"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Settings are what a builder says about registering, rather than about Kubernetes objects.
type Settings struct {
	DependsOn []pulumi.Resource
	// Group is nil for a service on its own. After has the members of that which it waits for.
	Group  *Group
	After  []Marker
	Waiter stored.Waiter
	// Always makes the gate judge an unchanged workload too.
	Always     bool
	Rollout    rollout.Options
	StreamLogs bool
	// row is shared by the members of a monopod. Any other service gets its own.
	row *row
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
	// network has the keys of its Services and of the ways in to them.
	network []string
	// memory returns what the last update stored. It blocks.
	memory func() (stored.Memory, error)
	// conceal returns the pod as it is sent, with its secrets moved to a Secret. It blocks.
	conceal func() (concealed, error)
	// job is nil for any other kind.
	job *jobRun
	// takeover is nil without AdoptExisting.
	takeover *takeover.Takeover
	// releaser is nil for a member of a monopod.
	releaser *releaser
	// concluded is closed once the engine is done with the marker, and finish has run.
	concluded chan struct{}
	err       error
}

// Service registers a plan that has its own workload.
func Service(ctx *pulumi.Context, p *plan.Plan, settings Settings, opts []pulumi.ResourceOption) (*Result, error) {
	c := newComponent(ctx, p, settings, opts)
	c.addPrerequisites()
	finish := c.addWorkload(c)
	c.addNetwork(c)
	finish()
	return &c.Result, c.err
}

func newComponent(ctx *pulumi.Context, p *plan.Plan, settings Settings, opts []pulumi.ResourceOption) *component {
	c := &component{Settings: settings, guard: newGuard(ctx, p.LogicalName), plan: p, state: &pulumi.ResourceState{}}
	c.written, c.concluded = map[string]*write{}, make(chan struct{})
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
		c.DependsOn = forPods(slices.DeleteFunc(slices.Concat(c.DependsOn, c.options.DependsOn), isNil))
		_, c.err = outputs.Shallow(func() (any, error) {
			return nil, ctx.RegisterComponentResource(stored.ComponentType, p.LogicalName, c.state, opts...)
		})
	}
	if c.err != nil {
		c.locateBy(nil)
		return c
	}
	c.status = c.state
	if c.row == nil {
		c.row = c.newRow(ctx, p)
	}
	if c.ended = c.row.ended; c.Group != nil {
		if c.Group.components = append(c.Group.components, c); !ctx.DryRun() {
			c.group = &c.Group.release
		}
	}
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

// newRow is for a plan that has a workload.
func (s Settings) newRow(ctx *pulumi.Context, p *plan.Plan) *row {
	first := report.Row{Name: p.Name, Kind: string(p.Workload.Kind)}
	if s.Group != nil {
		first.Group = s.Group.name
	}
	return newRow(ctx, first)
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

func (c *component) addPrerequisites() {
	for _, object := range c.plan.Objects {
		switch _, isService := object.Value.(*corev1.Service); {
		case object.Stage != plan.Prerequisite:
		case isService:
			c.add(object, traffic.RenamePorts)
		case c.guardsAccess(object):
			guarded := object.Value.(runtime.Object).DeepCopyObject().(metav1.Object)
			guarded.SetAnnotations(labels.Merge(guarded.GetAnnotations(), labels.Set{stored.GuardedAnnotation: "true"}))
			object.Value = guarded
			c.add(object, steps.Steps{AfterWrite: []steps.Step{traffic.NoteAccess(c.mayHaveRun)}}, c.afterMemory())
		default:
			c.add(object, steps.Steps{})
		}
	}
	c.declareClaims()
	c.warnOfLinks()
}

// guardsAccess reports whether a failed release must give the object its earlier rules back.
func (c *component) guardsAccess(object plan.Object) bool {
	return (object.Key == plan.RoleKey || object.Key == plan.PolicyKey) && c.plan.Workload != nil && c.plan.Workload.Safety.Guarded()
}

// add registers an object as a child, and fills the placeholders that stand for it.
func (c *component) add(object plan.Object, around steps.Steps, opts ...pulumi.ResourceOption) {
	if c.err != nil {
		return
	}
	if c.plan.Adopt {
		var adopts pulumi.ResourceOption
		around, adopts = c.adoption(object, around)
		opts = append(opts, adopts)
	}
	if c.Group != nil {
		around = steps.Steps{BeforeWrite: []steps.Step{c.Group.proveImages}}.And(around)
	}
	retained := object.Retain || c.options.RetainOnDelete
	create := steps.Create{Workload: object.Stage == plan.Running, MayExist: retained, Patience: workload.TimeToGo(c.Rollout)}
	written, hooks, err := c.watch("the "+object.Key, create, around)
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

// addMarker registers the marker as the last child. describe is called once the others are done.
func (c *component) addMarker(describe func() mark) {
	if c.err != nil {
		return
	}
	c.Marker, c.err = c.markLater(func() mark {
		for _, child := range c.children {
			_ = outputs.Await(c.ctx.Context(), child.URN(), new(string)) // The marker depends on it, and so fails too.
		}
		c.giveWay()
		return c.complete(describe())
	}, c.childOptions(pulumi.DependsOn(c.children))...)
	c.Marker.stage = c.stage()
	c.sweepVersions(c.Resources[plan.WorkloadKey], c.Marker)
}

// complete adds what the markers of all components have.
func (c *component) complete(m mark) mark {
	if m = c.withConditions(m); c.Group != nil {
		m.wait = c.Group.provingFirst(m.wait)
	}
	if len(c.checks) > 0 {
		m.identity = append(pulumi.StringArray{m.identity}, c.checks...).ToStringArrayOutput().Index(pulumi.Int(0))
	}
	if m.finish, m.concluded = c.finish, c.concluded; c.releaser != nil && !c.ctx.RunningWithMocks() {
		m.identity = c.afterRecalls(m.identity)
	}
	return m
}
