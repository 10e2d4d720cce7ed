package servicedeploy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// ServiceDeployment describes a service. It is not safe for concurrent use; give each goroutine a Clone.
type ServiceDeployment opaque.Box[state]

type state struct {
	definition plan.Definition
	settings   engine.Settings
	// inDefaults is true while With applies shared defaults.
	inDefaults bool
	// routings has each Ingress and route that did not come from shared defaults. A second one of its name is a mistake.
	routings []routingName
}

// New starts a service that runs image. name is the name of its workload, its Service and its
// main container, and its selector is app=name unless WithSelector gives another.
func New(name string, image pulumi.StringInput) *ServiceDeployment {
	definition := plan.Definition{Main: pod.NewContainer("New", name, image), Pod: pod.Pod{Name: name}}
	return opaque.New[ServiceDeployment](state{definition: definition})
}

func (b *ServiceDeployment) state() *state              { return opaque.State(b) }
func (b *ServiceDeployment) settings() *engine.Settings { return &b.state().settings }
func (b *ServiceDeployment) model() *plan.Definition    { return &b.state().definition }
func (b *ServiceDeployment) problems() *problem.List    { return &b.model().Pod.Problems }

// main and pod are builders of the service's own main container and pod. A call that they have too is passed on to them.
func (b *ServiceDeployment) main() *podbuilder.Container {
	return opaque.Over[podbuilder.Container](&b.model().Main)
}
func (b *ServiceDeployment) pod() *podbuilder.Pod { return opaque.Over[podbuilder.Pod](&b.model().Pod) }

// Clone returns an independent copy. The copy may move to another namespace or port, even if URL was called on the original.
func (b *ServiceDeployment) Clone() *ServiceDeployment {
	clone := b.snapshot()
	clone.model().Network.GivenURLs, clone.model().Network.GavePodHost = nil, false
	return clone
}

func (b *ServiceDeployment) snapshot() *ServiceDeployment {
	copied := *b.state()
	copied.definition, copied.inDefaults = b.model().Clone(), false
	return opaque.New[ServiceDeployment](copied)
}

// With applies shared defaults, in order. Later calls override what they set. Nil ones are skipped.
// A call that has no effect on the kind of workload gets a warning, unless it is in shared defaults.
func (b *ServiceDeployment) With(defaults ...func(*ServiceDeployment)) *ServiceDeployment {
	s := b.state()
	outer, routings := s.inDefaults, s.routings
	for _, apply := range defaults {
		if apply != nil {
			s.inDefaults = true
			apply(b)
			s.inDefaults, s.routings = outer, routings
		}
	}
	return b
}

// only notes which kinds of service the call has an effect on, so that the final call can warn if this is another.
func (b *ServiceDeployment) only(call string, scope plan.Scope) *ServiceDeployment {
	if model := b.model(); !b.state().inDefaults {
		model.Scoped = append(slices.Clip(model.Scoped), plan.ScopedCall{Call: call, Scope: scope})
	}
	return b
}

func (b *ServiceDeployment) warnf(format string, args ...any) {
	b.model().Warnings = append(slices.Clip(b.model().Warnings), fmt.Sprintf(format, args...))
}

// InNamespace sets the namespace of everything that the service creates. The default is the provider's.
func (b *ServiceDeployment) InNamespace(namespace pulumi.StringInput) *ServiceDeployment {
	b.pod().InNamespace(namespace)
	return b
}

// DependsOn holds every resource of the service back until resources are done. Another service is
// done when it is ready. Nil ones are ignored.
func (b *ServiceDeployment) DependsOn(resources ...pulumi.Resource) *ServiceDeployment {
	settings := b.settings()
	settings.DependsOn = slices.Concat(settings.DependsOn, resources)
	return b
}

// WithLabels adds labels to every object of the service, and to its pods. A label of the
// selector cannot have another value.
func (b *ServiceDeployment) WithLabels(labels pulumi.StringMap) *ServiceDeployment {
	if app, set := labels[stored.AppLabel]; set { // Only the final call knows whether the selector has it.
		b.model().Pod.AddPublic("WithLabels", &b.model().Pod.Labels, pulumi.StringMap{stored.AppLabel: app})
		labels = maps.Clone(labels)
		delete(labels, stored.AppLabel)
	}
	b.pod().WithLabels(labels)
	return b
}

// WithSelector sets the labels that select the service's pods, in place of app=<name>. Its Services, its budget and its
// spreading go by them too. Kubernetes cannot change a selector, so an update that would is refused. A Job makes its own
// selector, so there they only label the pods, and a monopod has one for all of its members.
func (b *ServiceDeployment) WithSelector(labels map[string]string) *ServiceDeployment {
	if len(labels) == 0 {
		b.problems().Addf("WithSelector", "an empty selector would match every pod; pass a label, or leave the call out")
		return b
	}
	b.model().Placement.Selector = maps.Clone(labels)
	return b
}

// WithAnnotations adds annotations to the workload.
func (b *ServiceDeployment) WithAnnotations(annotations pulumi.StringMap) *ServiceDeployment {
	b.model().Pod.AddPublic("WithAnnotations", &b.model().Workload.Annotations, annotations)
	return b
}

// WithPodAnnotations adds annotations to the pods.
func (b *ServiceDeployment) WithPodAnnotations(annotations pulumi.StringMap) *ServiceDeployment {
	b.pod().WithPodAnnotations(annotations)
	return b
}

// WithLogicalName sets the name in Pulumi's URNs, which is the service's name by default. Use it
// when one stack has services of the same name in several namespaces or clusters; for whole copies of an
// application, see [NewScope]. Changing it on a deployed service needs a [pulumi.Aliases] option.
func (b *ServiceDeployment) WithLogicalName(name string) *ServiceDeployment {
	b.model().Naming.Logical = name
	return b
}

// WithAutoNaming lets Pulumi add a random suffix to the names of the Deployment or CronJob and
// what surrounds it. The selector, the claims and the service account keep their names.
func (b *ServiceDeployment) WithAutoNaming() *ServiceDeployment {
	b.model().Naming.Auto = true
	return b
}

// AdoptExisting takes over, in place, the objects of the service that exist already. kubectl, Kustomize or Helm may
// have made them, or an earlier program of this stack. Fields that the program does not set are removed. The selector
// must be the one that the workload has; see WithSelector. Keep the call for as long as those objects live.
func (b *ServiceDeployment) AdoptExisting() *ServiceDeployment {
	b.model().Naming.Adopt = true
	return b
}

// Suspended takes a Deployment or StatefulSet to zero replicas, pauses a CronJob, or keeps a new Job from
// starting. With false, which is the default, they run again. A Job that has completed stays so.
// The first two count as done once their pods are gone, and a Job or CronJob at once.
func (b *ServiceDeployment) Suspended(suspended bool) *ServiceDeployment {
	b.model().Workload.Suspended = suspended
	return b
}

// text returns the text of a plain input, or the placeholder of an output.
func (b *ServiceDeployment) text(call string, input pulumi.StringInput) (string, bool) {
	return b.model().Pod.Outputs.Text(b.problems(), call, input)
}
