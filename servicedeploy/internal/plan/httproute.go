package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
)

// RouteKey is the key of the HTTPRoute.
const RouteKey = "route"

// Route attaches the Service to a Gateway.
type Route struct {
	Routing
	Gateway, GatewayNamespace, Listener string
	// Mesh makes the Service itself the parent.
	Mesh bool
}

const routeCall = "WithHTTPRoute"

func (route Route) parent(r *renderer) map[string]any {
	if route.Mesh {
		// A mesh answers 404 to what no rule matches, and a parent without a port would take the requests for every port.
		if route.Gateway+route.GatewayNamespace+route.Listener != "" || len(route.Hosts)+len(route.Paths) > 0 {
			r.problems.Addf(routeCall, "a route with Mesh is for all requests to the main port, and takes only a Name; "+
				"give a Gateway a route of its own")
		}
		if service := Find[corev1.Service](r.plan, ServiceKey); service != nil && service.Spec.ClusterIP == corev1.ClusterIPNone {
			r.problems.Addf(routeCall, "a mesh knows requests by the Service's address, and a headless one has none; "+
				"remove Mesh or WithHeadlessService")
		}
		return map[string]any{"group": "", "kind": "Service", "name": ServiceName, "port": r.def.Address().Port}
	}
	pod.CheckName(&r.problems, routeCall, "Gateway name", route.Gateway, validation.IsDNS1123Subdomain)
	parent := map[string]any{"name": route.Gateway}
	if route.GatewayNamespace != "" {
		pod.CheckName(&r.problems, routeCall, "namespace", route.GatewayNamespace, validation.IsDNS1123Label)
		parent["namespace"] = route.GatewayNamespace
	}
	if route.Listener != "" {
		r.problems.Check(routeCall, "listener name", route.Listener, validation.IsDNS1123Subdomain(route.Listener))
		parent["sectionName"] = route.Listener
	}
	return parent
}

func (route Route) attach(r *renderer) {
	const call, mostHosts, mostRules = routeCall, 16, 16
	parent := route.parent(r)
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
	} else if 2*len(rules) > mostRules && slices.ContainsFunc(r.def.Safety.Steps, func(s safety.Step) bool { return s.Header != "" }) {
		r.problems.Addf(call, "there are %d paths, and beside a canary's Header a route takes %d; move some to a route with another Name",
			len(rules), mostRules/2)
	}
	spec, suffix := map[string]any{"parentRefs": []any{parent}, "rules": rules}, r.suffix(call, route.Name)
	if len(route.Hosts) > 0 {
		spec["hostnames"] = route.Hosts
	}
	r.addRouting(RouteKey, Object{Suffix: suffix, Construct: custom, Value: &Custom{
		APIVersion: "gateway.networking.k8s.io/v1", Kind: "HTTPRoute", Metadata: r.amendable(r.suffixedMetadata(suffix, nil)), Spec: spec,
	}})
}
