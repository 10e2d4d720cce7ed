package servicedeploy

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// WithPort sets the port that the service listens on, which is named http and is in the variable
// PORT. The default is 3000.
func (b *ServiceDeployment) WithPort(port int) *ServiceDeployment {
	b.model().Network.Port = &port
	return b
}

// WithServicePort sets the port that callers use. The default is the one that the service listens on.
func (b *ServiceDeployment) WithServicePort(port int) *ServiceDeployment {
	b.model().Network.ServicePort = &port
	return b
}

// WithExtraPort adds a named TCP port to the main container and the Service.
func (b *ServiceDeployment) WithExtraPort(name string, port int) *ServiceDeployment {
	b.main().SetPort(pod.Port{Name: name, Number: port, Protocol: corev1.ProtocolTCP, Call: "WithExtraPort"})
	return b
}

// WithExtraUDPPort adds a named UDP port to the main container and the Service.
func (b *ServiceDeployment) WithExtraUDPPort(name string, port int) *ServiceDeployment {
	b.main().SetPort(pod.Port{Name: name, Number: port, Protocol: corev1.ProtocolUDP, Call: "WithExtraUDPPort"})
	return b
}

// AsWorker runs the service with no http port, no PORT variable and no Service.
func (b *ServiceDeployment) AsWorker() *ServiceDeployment {
	b.model().Network.Worker = true
	return b
}

// WithMetrics declares port 10254, named metrics, sets PROMETHEUS_METRICS=1, and annotates the
// pods for Prometheus to scrape /metrics there. The Service does not expose the port.
func (b *ServiceDeployment) WithMetrics() *ServiceDeployment {
	b.model().Network.Metrics = &plan.Metrics{Path: "/metrics"}
	return b
}

// WithMetricsAt is WithMetrics with another port or path. The port may be the service's own.
// Whenever it is not 10254, the variable METRICS_PORT holds it.
func (b *ServiceDeployment) WithMetricsAt(port int, path string) *ServiceDeployment {
	b.model().Network.Metrics = &plan.Metrics{Port: &port, Path: path}
	return b
}

// WithServiceType sets ClusterIP, which is the default, NodePort or LoadBalancer.
func (b *ServiceDeployment) WithServiceType(serviceType corev1.ServiceType) *ServiceDeployment {
	b.model().Network.ServiceType = serviceType
	return b
}

// WithServiceAnnotations adds annotations to the Service. Pulumi waits on the Service only if one
// of them is pulumi.com/waitFor.
func (b *ServiceDeployment) WithServiceAnnotations(annotations pulumi.StringMap) *ServiceDeployment {
	b.pod().AddPublic("WithServiceAnnotations", &b.model().Network.ServiceAnnotations, annotations)
	return b
}

// URL returns the address that the service will have, before it is deployed, so that services can
// be given each other's. Call it after InNamespace, WithPort and WithServicePort; the final call
// fails if the address has changed since. It creates no dependency.
func (b *ServiceDeployment) URL() pulumi.StringOutput {
	model := b.model()
	address := model.Address()
	model.Network.GivenURLs = append(slices.Clip(model.Network.GivenURLs), address)
	return model.Pod.Outputs.Input(address.URL(model.Name())).ToStringOutput()
}

// Ingress routes HTTP from outside the cluster to the service.
type Ingress struct {
	// Hosts are the DNS names to serve, which may start with "*.". One is required.
	Hosts pulumi.StringArray
	// Path is the prefix to route. The default is "/".
	Path string
	// Class is the ingress class. The default is the cluster's.
	Class string
	// TLS is the certificate for Hosts: a secrets.NewTLS, or a secrets.Existing that something like
	// cert-manager fills. Without it the Ingress serves plain HTTP.
	TLS secrets.Source
	// Annotations go on the Ingress.
	Annotations pulumi.StringMap
}

// WithIngress adds an Ingress. It replaces an earlier one.
func (b *ServiceDeployment) WithIngress(ingress Ingress) *ServiceDeployment {
	const call = "WithIngress"
	own := &plan.Ingress{Hosts: b.hosts(call, ingress.Hosts), Path: ingress.Path, Class: ingress.Class}
	b.pod().AddPublic(call, &own.Annotations, ingress.Annotations)
	// A nil Secret is a failed Deploy, and must not turn TLS off.
	if certificate := configref.OfSecret(ingress.TLS); ingress.TLS != nil && certificate.Usable(b.problems(), call+": TLS") {
		own.TLS = certificate
	}
	plan.Attach(b.model(), *own)
	return b
}

// HTTPRoute attaches the service to a Gateway API Gateway.
type HTTPRoute struct {
	// Gateway is the Gateway's name. It is required.
	Gateway pulumi.StringInput
	// GatewayNamespace is the service's own by default.
	GatewayNamespace pulumi.StringInput
	// Listener names one listener of the Gateway. The default is all that accept the route.
	Listener string
	// Hosts are the DNS names to serve. The default is those of the listener.
	Hosts pulumi.StringArray
	// Path is the prefix to route. The default is "/".
	Path string
}

// WithHTTPRoute adds an HTTPRoute. It replaces an earlier one. The cluster needs the Gateway API.
func (b *ServiceDeployment) WithHTTPRoute(route HTTPRoute) *ServiceDeployment {
	const call = "WithHTTPRoute"
	own := &plan.Route{Listener: route.Listener, Hosts: b.hosts(call, route.Hosts), Path: route.Path}
	if route.GatewayNamespace != nil {
		own.GatewayNamespace, _ = b.text(call+": GatewayNamespace", route.GatewayNamespace)
	}
	var ok bool
	if own.Gateway, ok = b.text(call+": Gateway", route.Gateway); ok {
		plan.Attach(b.model(), *own)
	}
	return b
}

func (b *ServiceDeployment) hosts(call string, inputs pulumi.StringArray) []string {
	return b.pod().Outputs.Texts(b.problems(), call+": Hosts", inputs)
}

// AllowFrom adds a NetworkPolicy under which only the named services of this namespace, and those
// of other AllowFrom calls, may connect. They may be of any kind, and need not exist yet. With no
// names, nothing may connect.
func (b *ServiceDeployment) AllowFrom(services ...string) *ServiceDeployment {
	return b.allow(b.callers("", services)...)
}

// AllowFromNamespace is AllowFrom for the services of another namespace. With no names, it admits
// every pod there, such as an ingress controller.
func (b *ServiceDeployment) AllowFromNamespace(namespace pulumi.StringInput, services ...string) *ServiceDeployment {
	text, ok := b.text("AllowFromNamespace", namespace)
	if ok && text == "" {
		b.problems().Addf("AllowFromNamespace", "the namespace is empty; name one, or use AllowFrom")
	}
	if len(services) == 0 && text != "" {
		return b.allow(plan.Caller{Namespace: text})
	}
	return b.allow(b.callers(text, services)...)
}

func (b *ServiceDeployment) callers(namespace string, services []string) (callers []plan.Caller) {
	for _, name := range services {
		if name == "" {
			b.problems().Addf("AllowFrom", "a service name is empty; remove it")
		} else {
			callers = append(callers, plan.Caller{Namespace: namespace, Name: name})
		}
	}
	return callers
}

func (b *ServiceDeployment) allow(callers ...plan.Caller) *ServiceDeployment {
	earlier := ptr.Deref(plan.Attached[plan.Policy](b.model()), plan.Policy{})
	plan.Attach(b.model(), plan.Policy{Callers: slices.Concat(earlier.Callers, callers)})
	return b
}
