package servicedeploy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/order"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/monopod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// part is one workload of a group: a member, or the members of its monopod.
type part struct {
	members []member
	// alone is nil for a monopod.
	alone  *plan.Plan
	shared monopod.Plan
}

// Deploy registers the members. If any was misused it registers nothing, and the error lists every
// problem. opts apply to each member.
func (g *Group) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*DeployedGroup, error) {
	s := g.state()
	members, problems := s.snapshot()
	opts = checkFinalCall(&problems, "Deploy", ctx, opts)
	engine.RefuseImport(&problems, opts)
	checkTimeouts(&problems, opts)
	var all problem.List
	all.Include(fmt.Sprintf("group %q", s.name), problems)
	// Members of a monopod are checked as separate Deployments too, so that turning AsMonopod off never breaks a program.
	parts := s.render(members, &all)
	if len(all) == 0 && s.monopod {
		parts = s.joinDeployments(parts, &all)
	}
	if err := all.Err(""); err != nil {
		return nil, err
	}

	group := engine.NewGroup(ctx, s.name, s.rollback)
	defer group.Close()
	deployed := &DeployedGroup{
		Services: map[string]*Service{}, StatefulSets: map[string]*StatefulSet{}, DaemonSets: map[string]*DaemonSet{},
		Jobs: map[string]*Job{}, CronJobs: map[string]*CronJob{},
	}
	markers := map[string]engine.Marker{}
	for _, p := range parts {
		results, err := p.register(ctx, group, markers, opts)
		if err != nil {
			return nil, err
		}
		for i, m := range p.members {
			markers[m.name()] = results[i].Marker
			deployed.add(m, results[i])
		}
	}
	marker, err := group.Marker(slices.Collect(maps.Values(markers)), opts)
	if err != nil {
		return nil, err
	}
	deployed.Gate = newGate(marker)
	return deployed, nil
}

// snapshot returns copies of the members, each after those it needs.
func (g *group) snapshot() ([]member, problem.List) {
	var problems problem.List
	problems.Check("NewGroup", "name", g.name, validation.IsDNS1123Label(g.name))
	if len(g.members) == 0 {
		problems.Addf("NewGroup", "there are no members; pass at least one")
	}
	var members []member
	names := map[string]bool{}
	for _, m := range g.members {
		switch name := m.name(); {
		case m.ServiceDeployment == nil:
			problems.Addf("NewGroup", "a member is nil; leave it out")
		case name == g.name:
			problems.Addf("NewGroup", "a member is named %q too, and the monopod's Deployment would be its own; rename the group", name)
		case names[name]:
			problems.Addf("NewGroup", "two members are named %q; rename one", name)
		default:
			names[name] = true
			m.ServiceDeployment = m.snapshot().Suspended(g.suspended || m.model().Workload.Suspended)
			m.model().Runs.Schedule = plan.Schedule(m.schedule)
			m.model().Safety.Rollback = m.model().Safety.Rollback || g.rollback
			members = append(members, m)
		}
	}
	members = monopod.InOrder(members, func(m member) (string, []string) { return m.name(), m.model().After })
	placed := map[string]bool{}
	for _, m := range members {
		for _, needed := range m.model().After {
			if !names[needed] {
				problems.Addf("After", "%q is after %q, which is not a member; add it to the group, or use DependsOn", m.name(), needed)
			} else if !placed[needed] {
				problems.Addf("After", "%q is after %q, which waits in a circle; "+
					"remove an After (giving each other's URL needs none)", m.name(), needed)
			}
		}
		placed[m.name()] = true
	}
	return members, problems
}

func (g *group) render(members []member, all *problem.List) (parts []part) {
	logicalNames := map[string]bool{g.name: true}
	for _, m := range members {
		rendered, problems := plan.Render(m.kind, m.model())
		m.checkWaiter(&problems, rendered)
		if logicalNames[rendered.LogicalName] {
			problems.Addf("WithLogicalName", "the group or another member has the logical name %q too; choose another", rendered.LogicalName)
		}
		logicalNames[rendered.LogicalName] = true
		all.Include(rendered.Subject, problems)
		parts = append(parts, part{members: []member{m}, alone: rendered})
	}
	return parts
}

// joinDeployments makes one part of all Deployments, and puts the parts in order again.
func (g *group) joinDeployments(parts []part, all *problem.List) (joined []part) {
	var shared part
	var definitions []*plan.Definition
	partOf := map[string]string{}
	for _, p := range parts {
		if m := p.members[0]; m.kind == plan.Deployment {
			shared.members, definitions, partOf[m.name()] = append(shared.members, m), append(definitions, m.model()), g.name
		} else {
			joined, partOf[m.name()] = append(joined, p), m.name()
		}
	}
	if len(definitions) == 0 {
		return parts
	}
	var problems problem.List
	shared.shared, problems = monopod.Render(g.name, definitions)
	all.Include("", problems)
	joined = append(joined, shared)
	sorted, circular := order.ByNeeds(joined, func(p part) (name string, needs []string) {
		name = partOf[p.members[0].name()]
		for _, m := range p.members {
			for _, needed := range m.model().After {
				if partOf[needed] != name {
					needs = append(needs, partOf[needed])
				}
			}
		}
		return name, needs
	})
	if len(circular) > 0 {
		all.Addf("AsMonopod", "in group %q a member of another kind comes after one Deployment and before another, and a monopod "+
			"releases those two together; remove an After", g.name)
	}
	return sorted
}

// register returns a result for each member. markers has those of the earlier parts.
func (p part) register(
	ctx *pulumi.Context, group *engine.Group, markers map[string]engine.Marker, opts []pulumi.ResourceOption,
) ([]*engine.Result, error) {
	settings := make([]engine.Settings, len(p.members))
	for i, m := range p.members {
		settings[i] = m.engineSettings()
		settings[i].Group = group
		for _, name := range m.model().After {
			if marker, earlier := markers[name]; earlier {
				settings[i].After = append(settings[i].After, marker)
			}
		}
	}
	if p.alone == nil {
		return engine.Monopod(ctx, p.shared, settings, opts)
	}
	result, err := engine.Service(ctx, p.alone, settings[0], opts)
	return []*engine.Result{result}, err
}

func (g *DeployedGroup) add(m member, r *engine.Result) {
	switch name := m.name(); m.kind {
	case plan.Deployment:
		g.Services[name] = newService(r)
	case plan.StatefulSet:
		g.StatefulSets[name] = newStatefulSet(r)
	case plan.DaemonSet:
		g.DaemonSets[name] = newDaemonSet(r)
	case plan.Job:
		g.Jobs[name] = newJob(r)
	case plan.CronJob:
		g.CronJobs[name] = newCronJob(r)
	}
}
