package servicedeploy

import (
	"slices"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Group releases several services as one application, each after those it needs. Before it changes any member, it pulls
// the new images of all. Each member has the same resources, URL and claims as if it were deployed alone.
//
// Its Deployments can also be a monopod, which is one Deployment with all of them in its pod.
type Group opaque.Box[group]

type group struct {
	name                         string
	members                      []member
	monopod, suspended, rollback bool
}

// member is a service and the kind of workload that it becomes.
type member struct {
	*ServiceDeployment
	kind     plan.Kind
	schedule Schedule
}

func (m member) name() string { return m.model().Name() }

// NewGroup starts a group, with any members as Deployments. name is also that of the monopod. The members are read by
// Deploy, so they may still change until then.
func NewGroup(name string, members ...*ServiceDeployment) *Group {
	g := opaque.New[Group](group{name: name})
	for _, service := range members {
		g.Add(service)
	}
	return g
}

func (g *Group) state() *group { return opaque.State(g) }

func (g *Group) add(m member) *ServiceDeployment {
	g.state().members = append(g.state().members, m)
	return m.ServiceDeployment
}

// Add adds a Deployment and returns it, so that a service can join where it is defined.
func (g *Group) Add(service *ServiceDeployment) *ServiceDeployment {
	return g.add(member{ServiceDeployment: service, kind: plan.Deployment})
}

// AddJob is Add for a Job, as [ServiceDeployment.DeployAsJob] describes it.
func (g *Group) AddJob(service *ServiceDeployment) *ServiceDeployment {
	return g.add(member{ServiceDeployment: service, kind: plan.Job})
}

// AddCronJob is Add for a CronJob.
func (g *Group) AddCronJob(service *ServiceDeployment, schedule Schedule) *ServiceDeployment {
	return g.add(member{ServiceDeployment: service, kind: plan.CronJob, schedule: schedule})
}

// AddStatefulSet is Add for a StatefulSet.
func (g *Group) AddStatefulSet(service *ServiceDeployment) *ServiceDeployment {
	return g.add(member{ServiceDeployment: service, kind: plan.StatefulSet})
}

// AddDaemonSet is Add for a DaemonSet.
func (g *Group) AddDaemonSet(service *ServiceDeployment) *ServiceDeployment {
	return g.add(member{ServiceDeployment: service, kind: plan.DaemonSet})
}

// AsMonopod gives the Deployments one shared pod. Members of other kinds stay workloads of their own.
//
// Their pods are merged like this:
//
//   - The main container keeps the member's name. Other containers, and volumes, become <member>-<name>. A claim that
//     members share is one volume.
//   - Members are in the order of their names, each after those it needs. Its init containers keep their order.
//   - A member with a default port gets the next free one, in PORT or METRICS_PORT. Its Service keeps its port, and
//     gets the prometheus.io annotations, since a pod can name only one port.
//   - The pod has the labels servicedeploy/monopod=true and member.servicedeploy/<name>=true, and the members' own. One
//     that they disagree on is dropped, with a warning. Such an annotation is kept as
//     <member>.member.servicedeploy/<key>.
//   - The strategy is Recreate if any member needs it. The termination grace, the timeout and the rollout options are
//     the most lenient. Tolerations, pull secrets, node selectors and spreading are united.
//   - The service account, the API token and the pod-wide fields of an EditPod are shared by all members.
//   - AllowFrom guards that member's ports. Members can always reach each other on localhost.
//   - Replica counts, autoscalers, budgets and rolling updates are ignored, with a warning.
//   - The checks of all members run, and if one has a rollback, the whole pod goes back.
//
// These are errors: a port that two members set, names that collide after prefixing, a canary, a soak, and different
// namespaces, service accounts, placement or other pod settings. So is whatever the separate Deployments would refuse.
func (g *Group) AsMonopod(monopod bool) *Group {
	g.state().monopod = monopod
	return g
}

// WithRollback makes the group all or nothing. When a member fails, each that the update has changed goes back to its last
// release that passed, in reverse order. Jobs are never undone, and a member that is new stays. Every member that keeps
// running gets [ServiceDeployment.WithRollback].
func (g *Group) WithRollback() *Group {
	g.state().rollback = true
	return g
}

// Suspended takes every member to zero replicas. With false, each member's own setting applies.
func (g *Group) Suspended(suspended bool) *Group {
	g.state().suspended = suspended
	return g
}

// After says that the service needs other members of its [Group]. It is updated once they are
// ready, or have completed. In a monopod they start together, and it can reach them through
// their Services before the pod is ready. Nil ones are ignored.
//
// So such a Service also sends traffic to a monopod that is starting or failing. If the waiting member has init
// containers, the needed one runs before them as a native sidecar. That needs Kubernetes 1.33, where a Service finds a
// sidecar's named port.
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

	// These have the members of each kind by name. Services are the Deployments.
	Services     map[string]*Service
	StatefulSets map[string]*StatefulSet
	DaemonSets   map[string]*DaemonSet
	Jobs         map[string]*Job
	CronJobs     map[string]*CronJob
}

// Member returns what member became, or nil if it is not one of the group's Deployments.
func (g *DeployedGroup) Member(member *ServiceDeployment) *Service {
	if g == nil {
		return nil
	}
	return g.Services[member.model().Name()]
}
