package servicedeploy

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/monopod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Group deploys services together: as separate Deployments, or as a monopod, which is one
// Deployment with all of them in its pod. Each member has the same Service, URL and claims either
// way, and the same as if it were deployed alone.
type Group struct {
	name               string
	members            []*ServiceDeployment
	monopod, suspended bool
}

// NewGroup starts a group. name is the name of the monopod. The members are read by Deploy, so
// they may still change until then.
func NewGroup(name string, members ...*ServiceDeployment) *Group {
	return &Group{name: name, members: slices.Clone(members)}
}

// Add adds member and returns it, so that a service can join where it is defined.
func (g *Group) Add(member *ServiceDeployment) *ServiceDeployment {
	if g != nil {
		g.members = append(g.members, member)
	}
	return member
}

// AsMonopod chooses one shared pod, or with false, which is the default, separate Deployments.
func (g *Group) AsMonopod(monopod bool) *Group {
	if g != nil {
		g.monopod = monopod
	}
	return g
}

// Suspended takes every member to zero replicas. With false, each member's own setting applies.
func (g *Group) Suspended(suspended bool) *Group {
	if g != nil {
		g.suspended = suspended
	}
	return g
}

// After says that the service needs other members of its [Group]. As separate Deployments, it is
// updated once they are ready. In a monopod they start together, and it can reach them through
// their Services before the pod is ready. Nil ones are ignored.
func (b *ServiceDeployment) After(members ...*ServiceDeployment) *ServiceDeployment {
	for _, member := range members {
		if member != nil {
			b.model().After = append(slices.Clip(b.model().After), member.model().Name())
		}
	}
	return b
}

// DeployedGroup is a deployed group. It is done when every member is ready.
type DeployedGroup struct {
	Gate

	// Services are the members by name.
	Services map[string]*Service
}

// Member returns what member became, or nil if it is not in the group.
func (g *DeployedGroup) Member(member *ServiceDeployment) *Service {
	if g == nil {
		return nil
	}
	return g.Services[member.model().Name()]
}

// Deploy registers the members. If any was misused it registers nothing, and the error lists every
// problem. opts apply to each member.
func (g *Group) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*DeployedGroup, error) {
	if g == nil {
		g = NewGroup("")
	}
	members, problems := g.snapshot()
	opts = checkFinalCall(&problems, "Deploy", ctx, opts)
	checkTimeouts(&problems, opts)
	var all problem.List
	all.Include(fmt.Sprintf("group %q", g.name), problems)

	// Members of a monopod are checked as separate Deployments too, so that turning AsMonopod off never breaks a program.
	plans := make([]*plan.Plan, len(members))
	logicalNames := map[string]bool{g.name: true}
	for i, member := range members {
		plans[i], problems = plan.Render(plan.Deployment, member.model())
		member.checkWaiter(&problems, plans[i])
		logicalName := plans[i].LogicalName
		if logicalNames[logicalName] {
			problems.Addf("WithLogicalName", "the group or another member has the logical name %q too; choose another", logicalName)
		}
		logicalNames[logicalName] = true
		all.Include(plans[i].Subject, problems)
	}
	if err := all.Err(""); err != nil {
		return nil, err
	}
	var services map[string]*Service
	var err error
	if g.monopod {
		services, err = g.deployMonopod(ctx, members, opts)
	} else {
		services, err = deploySeparately(ctx, members, plans, opts)
	}
	if err != nil {
		return nil, err
	}
	var ready []pulumi.Resource
	for _, member := range members {
		ready = append(ready, services[member.model().Name()])
	}
	marker, err := engine.All(ctx, g.name, ready, opts)
	if err != nil {
		return nil, err
	}
	return &DeployedGroup{Gate: newGate(marker), Services: services}, nil
}

func deploySeparately(
	ctx *pulumi.Context, members []*ServiceDeployment, plans []*plan.Plan, opts []pulumi.ResourceOption,
) (map[string]*Service, error) {
	deployed := map[string]*Service{}
	for i, member := range members {
		for _, name := range member.model().After {
			member.DependsOn(deployed[name])
		}
		result, err := engine.Service(ctx, plans[i], member.engineSettings(), opts)
		if err != nil {
			return nil, err
		}
		deployed[plans[i].Name] = newService(result)
	}
	return deployed, nil
}

// snapshot returns copies of the members, each after those it needs.
func (g *Group) snapshot() ([]*ServiceDeployment, problem.List) {
	var problems problem.List
	problems.Check("NewGroup", "name", g.name, validation.IsDNS1123Label(g.name))
	if len(g.members) == 0 {
		problems.Addf("NewGroup", "there are no members; pass at least one")
	}
	var members []*ServiceDeployment
	names := map[string]bool{}
	for _, member := range g.members {
		switch name := member.model().Name(); {
		case member == nil:
			problems.Addf("NewGroup", "a member is nil; leave it out")
		case name == g.name:
			problems.Addf("NewGroup", "a member is named %q too, and the monopod's Deployment would be its own; rename the group", name)
		case names[name]:
			problems.Addf("NewGroup", "two members are named %q; rename one", name)
		default:
			names[name] = true
			members = append(members, member.snapshot().Suspended(g.suspended || member.model().Workload.Suspended))
		}
	}
	members = monopod.InOrder(members, func(m *ServiceDeployment) (string, []string) { return m.model().Name(), m.model().After })
	placed := map[string]bool{}
	for _, member := range members {
		name := member.model().Name()
		for _, needed := range member.model().After {
			if !names[needed] {
				problems.Addf("After", "%q is after %q, which is not a member; add it to the group, or use DependsOn", name, needed)
			} else if !placed[needed] {
				problems.Addf("After", "%q is after %q, which waits in a circle; "+
					"remove an After (giving each other's URL needs none)", name, needed)
			}
		}
		placed[name] = true
	}
	return members, problems
}

func (g *Group) deployMonopod(
	ctx *pulumi.Context, members []*ServiceDeployment, opts []pulumi.ResourceOption,
) (map[string]*Service, error) {
	definitions := make([]*plan.Definition, len(members))
	settings := make([]engine.Settings, len(members))
	for i, member := range members {
		definitions[i], settings[i] = member.model(), member.engineSettings()
	}
	plans, problems := monopod.Render(g.name, definitions)
	if err := problems.Err(""); err != nil {
		return nil, err
	}
	results, err := engine.Monopod(ctx, plans, settings, opts)
	if err != nil {
		return nil, err
	}
	deployed := map[string]*Service{}
	for i, result := range results {
		deployed[definitions[i].Name()] = newService(result)
	}
	return deployed, nil
}
