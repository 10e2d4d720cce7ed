package service

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

func (r *renderer) addNetwork(spec corev1.PodSpec) {
	r.addPolicy(spec)
	r.checkGivenURLs()
	if r.Worker {
		if r.Ingress != nil || r.Route != nil {
			r.problems.Addf("AsWorker", "a worker has no Service for WithIngress or WithHTTPRoute to route to; remove one of the calls")
		}
		return
	}
	r.addService(spec)
	r.addIngress()
	r.addRoute()
	fromOutside := r.Ingress != nil || r.Route != nil || r.Metrics != nil
	if r.Restricted && fromOutside && !slices.ContainsFunc(r.Callers, func(c Caller) bool { return c.Namespace != "" }) {
		r.warnf("AllowFrom keeps out an ingress controller, a gateway or Prometheus in another namespace; admit it with AllowFromNamespace")
	}
}

func (r *renderer) checkGivenURLs() {
	for _, given := range r.GivenURLs {
		now := r.Address()
		// Two outputs cannot be compared, and the same one is rarely passed twice.
		moved := given.Namespace != now.Namespace && given.Namespace != "" && (leaf.Known(given.Namespace) || leaf.Known(now.Namespace))
		switch {
		case r.Worker:
			r.problems.Addf("URL", "a worker has no address; remove AsWorker, or do not use its URL")
		case r.AutoName:
			r.problems.Addf("URL", "an auto-named Service has no address until it exists; use the URL that Deploy returns")
		case moved || given.Port != now.Port:
			r.problems.Addf("URL", "it gave out %s, and the service is now at %s; call URL after InNamespace, WithPort and WithServicePort",
				leaf.Show(given.URL(r.Name())), leaf.Show(now.URL(r.Name())))
		}
	}
}

// targetPort goes by name, so that old pods keep serving while the number changes. It goes by number
// where old pods may lack the name: after an adoption, or when an edit has renamed the port.
func (r *renderer) targetPort(declared pod.Port, spec corev1.PodSpec) intstr.IntOrString {
	port, found := pod.FindPort(&spec, declared)
	switch {
	case !found && len(r.problems) == 0:
		r.problems.Addf("EditPod or EditContainer", "the Service targets the port %q (%d), and the pod no longer has it; "+
			"keep its name or its number, and use WithPort or AsWorker to change or drop it", declared.Name, declared.Number)
		return intstr.IntOrString{}
	case port.Name != declared.Name || r.Adopt && r.host == r.Name():
		return intstr.FromInt32(port.ContainerPort)
	case r.host != r.Name():
		return intstr.FromString(pod.PortName(r.Name(), port.Name))
	default:
		return intstr.FromString(port.Name)
	}
}

func (r *renderer) addService(spec corev1.PodSpec) {
	serviceType := cmp.Or(r.ServiceType, corev1.ServiceTypeClusterIP)
	if !slices.Contains([]corev1.ServiceType{corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer}, serviceType) {
		r.problems.Addf("WithServiceType", "%q cannot be used; use ClusterIP, NodePort or LoadBalancer", serviceType)
	}
	if r.ServicePort != nil {
		pod.CheckPort(&r.problems, "WithServicePort", *r.ServicePort)
	}
	pod.CheckAnnotations(&r.problems, "WithServiceAnnotations", r.ServiceAnnotations)
	service := &corev1.Service{
		ObjectMeta: r.ownMetadata(noWait(r.ServiceAnnotations)),
		Spec:       corev1.ServiceSpec{Type: serviceType, Selector: labels.Selector(r.host)},
	}
	service.Labels[labels.App] = r.Name()
	for _, port := range r.Main.Ports {
		number := port.Number
		switch {
		case port.Name == metricsPort || port.Name == probePort:
			continue // A LoadBalancer would publish them.
		case port.Name == httpPort:
			number = r.Address().Port
		case r.ServicePort != nil && number == *r.ServicePort && port.Protocol == corev1.ProtocolTCP:
			r.problems.Addf("WithServicePort", "the extra port %q is %d too; give one another number", port.Name, number)
		}
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, TargetPort: r.targetPort(port, spec),
			Port: int32(number), // A bad port is reported with the pod.
		})
	}
	r.plan.Service = service
}

func (r *renderer) addPolicy(spec corev1.PodSpec) {
	if !r.Restricted {
		return
	}
	var rule networkingv1.NetworkPolicyIngressRule
	for _, caller := range r.Callers {
		var peer networkingv1.NetworkPolicyPeer
		if caller.Namespace != "" {
			pod.CheckName(&r.problems, "AllowFromNamespace", "namespace", caller.Namespace, validation.IsDNS1123Label)
			peer.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: caller.Namespace}}
		}
		if caller.Name != "" || caller.Namespace == "" {
			r.problems.Check("AllowFrom", "service name", caller.Name, validation.IsDNS1123Label(caller.Name))
			peer.PodSelector = &metav1.LabelSelector{MatchLabels: labels.Member(caller.Name)}
		}
		rule.From = append(rule.From, peer)
	}
	r.setPolicy(rule, spec, len(r.Callers) > 0)
}

// setPolicy isolates the service's pods, and adds rule if admits. In a monopod the rule covers
// only the service's own ports.
func (r *renderer) setPolicy(rule networkingv1.NetworkPolicyIngressRule, spec corev1.PodSpec, admits bool) {
	if r.host != r.Name() {
		for _, listener := range pod.Listeners(&spec) {
			// By name, because the old pod may have another member on that number.
			port := intstr.FromInt32(listener.Port.ContainerPort)
			if listener.Port.Name != "" {
				port = intstr.FromString(pod.PortName(r.Name(), listener.Port.Name))
			}
			rule.Ports = append(rule.Ports, networkingv1.NetworkPolicyPort{Protocol: &listener.Port.Protocol, Port: &port})
		}
		// A rule without ports would open those of every member.
		admits = admits && len(rule.Ports) > 0
	}
	r.plan.NetworkPolicy = &networkingv1.NetworkPolicy{
		ObjectMeta: r.ownMetadata(),
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: labels.Member(r.Name())},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		},
	}
	if admits {
		r.plan.NetworkPolicy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{rule}
	}
}
