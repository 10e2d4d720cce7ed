package monopod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// member is one service: its own copy of the definition, and what that renders to.
type member struct {
	def  plan.Definition
	plan *plan.Plan
	pod  plan.Pod
}

// renderMembers renders each member as if it were alone, and then points its objects at the shared pod.
func renderMembers(host string, members []*member) (problems problem.List) {
	together, needed, isolated := map[string]bool{}, map[string]bool{}, false
	for _, m := range members {
		together[m.def.Name()] = true
		for _, name := range m.def.After {
			needed[name] = true
		}
		isolated = isolated || plan.Attached[plan.Policy](&m.def) != nil
	}
	movePorts(members)
	for _, m := range members {
		placement := &m.def.Placement
		placement.App = host
		placement.SameNodeAs = slices.DeleteFunc(slices.Clone(placement.SameNodeAs), func(name string) bool { return together[name] })
		if isolated && plan.Attached[plan.Policy](&m.def) == nil {
			plan.Attach(&m.def, plan.Policy{Anyone: true}) // Another member's policy isolates the whole pod.
		}
		var own problem.List
		m.plan, m.pod, own = plan.RenderWithoutWorkload(&m.def)
		for _, call := range m.def.Safety.Calls() {
			own.Addf(call, "the members of a monopod share one release, so none can be tried or rolled back by itself; leave the call out for a monopod")
		}
		problems.Include(m.plan.Subject, own)
		if service := plan.Find[corev1.Service](m.plan, plan.ServiceKey); service != nil {
			m.redirect(service)
			// The pod is not ready until the member that calls this one is.
			service.Spec.PublishNotReadyAddresses = needed[m.def.Name()]
		}
		if policy := plan.Find[networkingv1.NetworkPolicy](m.plan, plan.PolicyKey); policy != nil && len(policy.Spec.Ingress) > 0 {
			// A rule without ports would open those of every member.
			if policy.Spec.Ingress[0].Ports = m.policyPorts(); policy.Spec.Ingress[0].Ports == nil {
				policy.Spec.Ingress = nil
			}
		}
	}
	return problems
}

// redirect gives the Service the names that its ports have in the shared pod, and the annotations for
// scraping, since those of a pod can name only one port.
func (m *member) redirect(service *corev1.Service) {
	listeners := pod.Listeners(&m.pod.Template.Spec)
	for i, port := range service.Spec.Ports {
		if slices.ContainsFunc(listeners, func(l pod.Listener) bool { return l.Port.Name == port.Name }) {
			service.Spec.Ports[i].TargetPort = intstr.FromString(portName(m.def.Name(), port.Name))
		}
	}
	if metrics := m.def.Network.Metrics; metrics != nil {
		for key := range metrics.Annotations() {
			service.Annotations = pod.Union(map[string]string{key: m.pod.Template.Annotations[key]}, service.Annotations)
			delete(m.pod.Template.Annotations, key)
		}
	}
}

func (m *member) policyPorts() (ports []networkingv1.NetworkPolicyPort) {
	for _, listener := range pod.Listeners(&m.pod.Template.Spec) {
		// By name, because the old pod may have another member on that number.
		port := intstr.FromInt32(listener.Port.ContainerPort)
		if listener.Port.Name != "" {
			port = intstr.FromString(portName(m.def.Name(), listener.Port.Name))
		}
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: &listener.Port.Protocol, Port: &port})
	}
	return ports
}
