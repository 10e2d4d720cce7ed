package servicedeploy

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// WithPort sets the main port, which the service listens on and finds in the variable PORT.
// The default is 3000.
func (b *ServiceDeployment) WithPort(port int) *ServiceDeployment {
	b.model().Network.Port = &port
	return b.only("WithPort", plan.ForServices)
}

// WithPortName names the main port, which is http by default. A mesh reads the protocol from it, as in "grpc"
// or "tcp-postgres". To go back on a running service, pass "http" for one update before you drop the call.
func (b *ServiceDeployment) WithPortName(name string) *ServiceDeployment {
	b.model().Network.PortName = &name
	return b.only("WithPortName", plan.ForServices)
}

// WithAppProtocol tells meshes and gateways the protocol of the main port, such as "grpc" or "kubernetes.io/h2c".
func (b *ServiceDeployment) WithAppProtocol(protocol string) *ServiceDeployment {
	b.model().Network.AppProtocol = &protocol
	return b.only("WithAppProtocol", plan.ForServices)
}

// WithServicePort sets the port that callers use. The default is the one that the service listens on.
func (b *ServiceDeployment) WithServicePort(port int) *ServiceDeployment {
	b.model().Network.ServicePort = &port
	return b.only("WithServicePort", plan.ForServices)
}

// WithExtraPort adds a named TCP port to the Service. It is the main container's, unless a sidecar has declared that number.
func (b *ServiceDeployment) WithExtraPort(name string, port int) *ServiceDeployment {
	b.model().Main.SetPort(pod.Port{Name: name, Number: port, Protocol: corev1.ProtocolTCP, Call: "WithExtraPort"})
	return b.only("WithExtraPort", plan.ForRunning)
}

// WithExtraUDPPort is WithExtraPort for UDP.
func (b *ServiceDeployment) WithExtraUDPPort(name string, port int) *ServiceDeployment {
	b.model().Main.SetPort(pod.Port{Name: name, Number: port, Protocol: corev1.ProtocolUDP, Call: "WithExtraUDPPort"})
	return b.only("WithExtraUDPPort", plan.ForRunning)
}

// WithHostPort opens the pod's port of that name on its node too. It is for a DaemonSet, a StatefulSet, or a
// Deployment with WithRecreate.
func (b *ServiceDeployment) WithHostPort(name string, port int) *ServiceDeployment {
	ports := map[string]int{}
	maps.Copy(ports, b.model().Network.HostPorts)
	ports[name] = port
	b.model().Network.HostPorts = ports
	return b.only("WithHostPort", plan.ForRunning)
}

// AsWorker runs the service with no main port, no PORT variable and no Service.
func (b *ServiceDeployment) AsWorker() *ServiceDeployment {
	b.model().Network.Worker = true
	return b
}

// WithMetrics declares port 10254, named metrics, sets PROMETHEUS_METRICS=1, and annotates the
// pods for Prometheus to scrape /metrics there. The Service does not expose the port.
func (b *ServiceDeployment) WithMetrics() *ServiceDeployment {
	b.model().Network.Metrics = &plan.Metrics{Path: "/metrics"}
	return b.only("WithMetrics", plan.ForRunning)
}

// WithMetricsAt is WithMetrics with another port or path. The main container finds a port other than
// 10254 in the variable METRICS_PORT. If a sidecar has declared the port, no variable is set.
func (b *ServiceDeployment) WithMetricsAt(port int, path string) *ServiceDeployment {
	b.model().Network.Metrics = &plan.Metrics{Port: &port, Path: path}
	return b.only("WithMetricsAt", plan.ForRunning)
}

// WithServiceType sets ClusterIP, which is the default, NodePort or LoadBalancer.
func (b *ServiceDeployment) WithServiceType(serviceType corev1.ServiceType) *ServiceDeployment {
	b.model().Network.ServiceType = serviceType
	return b.only("WithServiceType", plan.ForServices)
}

// WithNodePort fixes the main port's number on the nodes. The Service is a NodePort, unless it is a LoadBalancer.
func (b *ServiceDeployment) WithNodePort(port int) *ServiceDeployment {
	b.model().Network.NodePort = &port
	return b.only("WithNodePort", plan.ForServices)
}

// WithHeadlessService gives the Service no address of its own, so that its name resolves to the ready pods.
// Kubernetes cannot change that, so on a deployed service it replaces the Service.
func (b *ServiceDeployment) WithHeadlessService() *ServiceDeployment {
	b.model().Network.Headless = true
	return b.only("WithHeadlessService", plan.ForServices)
}

// WithExtraService adds the Service <service>-<name>. It starts as a ClusterIP with the ports of the main one.
// edit may change that as in EditService, and the selector too. It may be nil.
// On a StatefulSet, one named "headless" replaces the Service that names the pods, and must have the ClusterIP None.
func (b *ServiceDeployment) WithExtraService(name string, edit func(*corev1.Service)) *ServiceDeployment {
	plan.Attach(b.model(), plan.ExtraService{Name: name, Edit: edit})
	return b.only("WithExtraService", plan.ForRunning)
}

// WithServiceAnnotations adds annotations to the Service. Pulumi waits on the Service only if one
// of them is pulumi.com/waitFor.
func (b *ServiceDeployment) WithServiceAnnotations(annotations pulumi.StringMap) *ServiceDeployment {
	b.model().Pod.AddPublic("WithServiceAnnotations", &b.model().Network.ServiceAnnotations, annotations)
	return b.only("WithServiceAnnotations", plan.ForServices)
}

// URL returns the address that the service will have, before it is deployed, so that services can
// be given each other's. Call it after InNamespace, WithPort and WithServicePort; the final call
// fails if the address has changed since. It creates no dependency.
func (b *ServiceDeployment) URL() pulumi.StringOutput {
	return b.giveOut(b.model().Address(), plan.Address.URL)
}

// Host is URL for the DNS name alone.
func (b *ServiceDeployment) Host() pulumi.StringOutput {
	return b.giveOut(b.model().Address(), plan.Address.Host)
}

// Address is URL in the form host:port.
func (b *ServiceDeployment) Address() pulumi.StringOutput {
	return b.giveOut(b.model().Address(), plan.Address.HostPort)
}

// giveOut formats the address, and notes it so that the final call can tell whether it has changed since.
func (b *ServiceDeployment) giveOut(address plan.Address, format func(plan.Address, string) string) pulumi.StringOutput {
	model := b.model()
	model.Network.GivenURLs = append(slices.Clip(model.Network.GivenURLs), address)
	return model.Pod.Outputs.Input(format(address, model.Name())).ToStringOutput()
}
