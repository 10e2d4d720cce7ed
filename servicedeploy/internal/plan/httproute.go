package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// RouteKey is the key of the HTTPRoute.
const RouteKey = "route"

// Route attaches the Service to a Gateway.
type Route struct {
	Gateway, GatewayNamespace, Listener string
	Hosts                               []string
	Path                                string
}

func (Route) phase() phase { return withService }

func (route Route) attach(r *renderer) {
	const call, mostHosts = "WithHTTPRoute", 16
	pod.CheckName(&r.problems, call, "Gateway name", route.Gateway, validation.IsDNS1123Subdomain)
	parent := map[string]any{"name": route.Gateway}
	if route.GatewayNamespace != "" {
		pod.CheckName(&r.problems, call, "namespace", route.GatewayNamespace, validation.IsDNS1123Label)
		parent["namespace"] = route.GatewayNamespace
	}
	if route.Listener != "" {
		r.problems.Check(call, "listener name", route.Listener, validation.IsDNS1123Subdomain(route.Listener))
		parent["sectionName"] = route.Listener
	}
	if len(route.Hosts) > mostHosts {
		r.problems.Addf(call, "there are %d hosts, and a route takes %d; use a wildcard", len(route.Hosts), mostHosts)
	}
	spec := map[string]any{
		"parentRefs": []any{parent},
		"rules": []any{map[string]any{
			"matches":     []any{map[string]any{"path": map[string]any{"type": "PathPrefix", "value": r.checkRouting(call, route.Hosts, route.Path)}}},
			"backendRefs": []any{map[string]any{"name": ServiceName, "port": r.def.Address().Port}},
		}},
	}
	if len(route.Hosts) > 0 {
		spec["hostnames"] = route.Hosts
	}
	r.add(Object{Key: RouteKey, Stage: Networking, After: []string{ServiceKey}, Construct: custom, Value: &Custom{
		TypeMeta: metav1.TypeMeta{APIVersion: "gateway.networking.k8s.io/v1", Kind: "HTTPRoute"}, Metadata: r.ownMetadata(nil), Spec: spec,
	}})
}
