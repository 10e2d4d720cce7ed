package plan

import (
	"cmp"
	"fmt"
	"slices"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// ServiceKey is the key of the Service.
const ServiceKey = "service"

// Address is where a Service answers. An empty Namespace is left to the provider.
type Address struct {
	Namespace string
	Port      int
}

// URL returns the in-cluster address of the named Service.
func (a Address) URL(name string) string {
	if a.Namespace == "" {
		return fmt.Sprintf("http://%s:%d", name, a.Port)
	}
	return fmt.Sprintf("http://%s.%s.svc.cluster.local:%d", name, a.Namespace, a.Port)
}

// Address is where the service's Service answers.
func (d *Definition) Address() Address {
	return Address{d.Pod.Namespace, ptr.Deref(d.Network.ServicePort, d.Network.ListenPort())}
}

func (r *renderer) checkGivenURLs() {
	now := r.def.Address()
	for _, given := range r.def.Network.GivenURLs {
		// Two outputs cannot be compared, and the same one is rarely passed twice.
		moved := given.Namespace != now.Namespace && given.Namespace != "" && (outputs.Known(given.Namespace) || outputs.Known(now.Namespace))
		switch {
		case !r.serves():
			r.problems.Addf("URL", "a Job or CronJob has no address; deploy it with Deploy, or do not use its URL")
		case r.def.Network.Worker:
			r.problems.Addf("URL", "a worker has no address; remove AsWorker, or do not use its URL")
		case r.def.Naming.Auto:
			r.problems.Addf("URL", "an auto-named Service has no address until it exists; use the URL that Deploy returns")
		case moved || given.Port != now.Port:
			r.problems.Addf("URL", "it gave out %s, and the service is now at %s; call URL after InNamespace, WithPort and WithServicePort",
				outputs.Show(given.URL(r.def.Name())), outputs.Show(now.URL(r.def.Name())))
		}
	}
}

func (r *renderer) addService() {
	network := r.def.Network
	if network.Worker {
		return
	}
	serviceType := cmp.Or(network.ServiceType, corev1.ServiceTypeClusterIP)
	if !slices.Contains([]corev1.ServiceType{corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer}, serviceType) {
		r.problems.Addf("WithServiceType", "%q cannot be used; use ClusterIP, NodePort or LoadBalancer", serviceType)
	}
	if network.ServicePort != nil {
		pod.CheckPort(&r.problems, "WithServicePort", *network.ServicePort)
	}
	pod.CheckAnnotations(&r.problems, "WithServiceAnnotations", network.ServiceAnnotations)
	service := &corev1.Service{
		ObjectMeta: r.ownMetadata(noWait(network.ServiceAnnotations)),
		Spec:       corev1.ServiceSpec{Type: serviceType, Selector: r.podSelector()},
	}
	service.Labels[stored.AppLabel] = r.def.Name()
	for _, port := range r.main.Ports {
		number, protocol := port.Number, port.Protocol
		switch {
		case port.Name == metricsPort || port.Name == probePort:
			continue // A LoadBalancer would publish them.
		case port.Name == httpPort:
			number, protocol = r.def.Address().Port, unknownInAdoption(r, protocol)
		case network.ServicePort != nil && number == *network.ServicePort && protocol == corev1.ProtocolTCP:
			r.problems.Addf("WithServicePort", "the extra port %q is %d too; give one another number", port.Name, number)
		}
		// A bad number is reported with the pod.
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: port.Name, Protocol: protocol, Port: int32(number), TargetPort: r.targetPort(port)})
	}
	object := Object{
		Key: ServiceKey, Stage: Networking, Construct: typed(pcorev1.NewService), Value: service, NameSlot: ServiceName, Ignore: []string{nameField},
		AdoptFrom: []string{"kubernetes:core/v1:Service", "kubernetes:apps/v1:Deployment$kubernetes:core/v1:Service"},
	}
	if network.ServiceType == "" {
		object.Ignore = append(object.Ignore, "spec.type") // It keeps its outside address.
	}
	r.add(object)
}

// targetPort goes by name, so that old pods keep serving while the number changes. It goes by number
// where old pods may lack the name: after an adoption, or when an edit has renamed the port.
func (r *renderer) targetPort(declared pod.Port) intstr.IntOrString {
	port, found := pod.FindPort(&r.Template.Spec, declared)
	if !found && len(r.problems) == 0 {
		r.problems.Addf("EditPod or EditContainer", "the Service targets the port %q (%d), and the pod no longer has it; "+
			"keep its name or its number, and use WithPort or AsWorker to change or drop it", declared.Name, declared.Number)
	}
	if port.Name != declared.Name || r.def.Naming.Adopt {
		return intstr.FromInt32(port.ContainerPort)
	}
	return intstr.FromString(port.Name)
}
