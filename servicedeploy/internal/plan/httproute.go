package plan

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// RouteKey is the key of the HTTPRoute.
const RouteKey = "route"

// Route attaches the Service to a Gateway.
type Route struct {
	Routing
	Gateway, GatewayNamespace, Listener string
}

func (route Route) attach(r *renderer) {
	const call, mostHosts, mostRules = "WithHTTPRoute", 16, 16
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
	var rules []any
	for _, routed := range r.routedPaths(call, route.Routing) {
		match := map[string]any{"type": "PathPrefix", "value": routed.Path.Path}
		if routed.Exact {
			match["type"] = "Exact"
		}
		rules = append(rules, map[string]any{
			"matches":     []any{map[string]any{"path": match}},
			"backendRefs": []any{map[string]any{"name": ServiceName, "port": routed.to.Port}},
		})
	}
	if len(rules) > mostRules {
		r.problems.Addf(call, "there are %d paths, and a route takes %d; move some to a route with another Name", len(rules), mostRules)
	}
	spec, suffix := map[string]any{"parentRefs": []any{parent}, "rules": rules}, r.suffix(call, route.Name)
	if len(route.Hosts) > 0 {
		spec["hostnames"] = route.Hosts
	}
	r.addRouting(RouteKey, Object{Suffix: suffix, Construct: custom, Value: &Custom{
		APIVersion: "gateway.networking.k8s.io/v1", Kind: "HTTPRoute", Metadata: r.suffixedMetadata(suffix, nil), Spec: spec,
	}})
}
