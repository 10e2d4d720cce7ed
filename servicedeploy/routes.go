package servicedeploy

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Path leads some requests of an [Ingress] or an [HTTPRoute] to a port.
type Path struct {
	// Path is a prefix, unless it is Exact. The default is "/".
	Path  string
	Exact bool
	// Port names a port of the Service. The default is the main one.
	Port string
	// ImplementationSpecific leaves the meaning of Path, such as "/api/*", to the controller. It is only for an Ingress.
	ImplementationSpecific bool
}

// Ingress routes HTTP from outside the cluster to the service.
type Ingress struct {
	// Hosts are the DNS names to serve, which may start with "*.". With nil, it serves every host.
	Hosts pulumi.StringArray
	// Class is the ingress class. The default is the cluster's.
	Class string
	// TLS is the certificate for Hosts: a secrets.NewTLS, or a secrets.Existing that something like
	// cert-manager fills. Without it the Ingress serves plain HTTP.
	TLS secrets.Source
	// Annotations go on the Ingress.
	Annotations pulumi.StringMap
	// Paths are the paths to route. The default is all of them.
	Paths []Path
	// Name is needed when the service has several. The object is named <service>-<Name>, or without it <service>.
	Name string
}

// WithIngress adds an Ingress. Each further one needs a Name of its own, unless it is to replace one from shared defaults.
func (b *ServiceDeployment) WithIngress(ingress Ingress) *ServiceDeployment {
	const call = "WithIngress"
	if ingress.Hosts != nil && len(ingress.Hosts) == 0 {
		b.problems().Addf(call, "the list of Hosts has no host; add one, or leave Hosts out to serve every host")
	}
	own := plan.Ingress{Routing: b.routing(call, ingress.Name, ingress.Hosts, ingress.Paths), Class: ingress.Class}
	b.model().Pod.AddPublic(call, &own.Annotations, ingress.Annotations)
	// A nil Secret is a failed Deploy, and must not turn TLS off.
	if certificate := configref.OfSecret(ingress.TLS); ingress.TLS != nil && certificate.Usable(b.problems(), call+": TLS") {
		own.TLS = certificate
	}
	plan.Attach(b.model(), own)
	return b.only(call, plan.ForRunning)
}

// HTTPRoute attaches the service to a Gateway API Gateway.
type HTTPRoute struct {
	// Gateway is the Gateway's name. It is required, unless Mesh is set.
	Gateway pulumi.StringInput
	// GatewayNamespace is the service's own by default.
	GatewayNamespace pulumi.StringInput
	// Listener names one listener of the Gateway. The default is all that accept the route.
	Listener string
	// Hosts are the DNS names to serve. The default is those of the listener.
	Hosts pulumi.StringArray
	// Paths are the paths to route. The default is all of them.
	Paths []Path
	// Name is needed when the service has several. The object is named <service>-<Name>, or without it <service>.
	Name string
	// Mesh makes the Service itself the parent, in place of a Gateway, so that a canary's weights hold for callers in a mesh.
	// Such a route takes only a Name.
	Mesh bool
}

// WithHTTPRoute adds an HTTPRoute. The cluster needs the Gateway API. Several routes need names as with WithIngress.
func (b *ServiceDeployment) WithHTTPRoute(route HTTPRoute) *ServiceDeployment {
	const call = "WithHTTPRoute"
	own := plan.Route{Mesh: route.Mesh, Listener: route.Listener, Routing: b.routing(call, route.Name, route.Hosts, route.Paths)}
	if route.GatewayNamespace != nil {
		own.GatewayNamespace, _ = b.text(call+": GatewayNamespace", route.GatewayNamespace)
	}
	ok := route.Mesh
	if !route.Mesh || route.Gateway != nil {
		own.Gateway, ok = b.text(call+": Gateway", route.Gateway)
	}
	if ok {
		plan.Attach(b.model(), own)
	}
	return b.only(call, plan.ForRunning)
}

type routingName struct{ call, name string }

func (b *ServiceDeployment) routing(call, name string, hosts pulumi.StringArray, paths []Path) plan.Routing {
	s := b.state()
	if slices.Contains(s.routings, routingName{call, name}) {
		b.problems().Addf(call, "it would drop an earlier one with the same Name; to keep both, add Name: %q to the one "+
			"that is not deployed yet, or else remove the earlier call", strings.TrimPrefix(name+"-second", "-"))
	}
	s.routings = append(slices.Clip(s.routings), routingName{call, name})
	routing := plan.Routing{Name: name, Hosts: b.model().Pod.Outputs.Texts(b.problems(), call+": Hosts", hosts)}
	for _, each := range paths {
		routing.Paths = append(routing.Paths, plan.Path(each))
	}
	return routing
}
