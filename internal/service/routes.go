package service

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// HTTPRoute is a Gateway API route. Its spec is a tree, which spares users that API's module.
type HTTPRoute struct {
	Metadata metav1.ObjectMeta
	Spec     map[string]any
}

// routePath is what both an Ingress and an HTTPRoute accept in a path prefix.
var routePath = regexp.MustCompile(`^/([-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2}){0,300}$`)

func (r *renderer) checkRouting(call string, hosts []string, prefix string) string {
	for i, host := range hosts {
		pod.CheckName(&r.problems, call, "host", host, func(host string) []string {
			if _, err := netip.ParseAddr(host); err == nil || strings.Trim(host, "0123456789.") == "" {
				return []string{"must be a DNS name, not an IP address"}
			}
			if strings.HasPrefix(host, "*") {
				return validation.IsWildcardDNS1123Subdomain(host)
			}
			return validation.IsDNS1123Subdomain(host)
		})
		if slices.Contains(hosts[:i], host) {
			r.problems.Addf(call, "a host is listed twice; remove one")
		}
	}
	prefix = cmp.Or(prefix, "/")
	clean := prefix == "/" || path.Clean(prefix) == strings.TrimSuffix(prefix, "/") && prefix != "//"
	if !routePath.MatchString(prefix) || !clean || strings.Contains(strings.ToLower(prefix), "%2f") {
		r.problems.Addf(call, "%q is not a path prefix; write a plain absolute path, as in \"/api\"", prefix)
	}
	return prefix
}

func (r *renderer) addIngress() {
	const call = "WithIngress"
	in := r.Ingress
	if in == nil {
		return
	}
	if len(in.Hosts) == 0 {
		r.problems.Addf(call, "there is no host; set Hosts")
	}
	pod.CheckAnnotations(&r.problems, call, in.Annotations)
	paths := []networkingv1.HTTPIngressPath{{
		Path: r.checkRouting(call, in.Hosts, in.Path), PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: ServiceName, Port: networkingv1.ServiceBackendPort{Name: httpPort},
		}},
	}}
	ingress := &networkingv1.Ingress{ObjectMeta: r.ownMetadata(noWait(in.Annotations))}
	for _, host := range in.Hosts {
		ingress.Spec.Rules = append(ingress.Spec.Rules, networkingv1.IngressRule{
			Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}},
		})
	}
	if in.Class != "" {
		r.problems.Check(call, "ingress class", in.Class, validation.IsDNS1123Subdomain(in.Class))
		ingress.Spec.IngressClassName = &in.Class
		if legacy, set := in.Annotations["kubernetes.io/ingress.class"]; set && legacy != in.Class {
			r.problems.Addf(call, "Class and the annotation kubernetes.io/ingress.class differ; remove the annotation")
		}
	}
	if in.TLS != nil {
		if in.TLS.Type != "" && in.TLS.Type != corev1.SecretTypeTLS {
			r.problems.Addf(call, "%s is not a TLS Secret; make it with secrets.NewTLS", in.TLS)
		}
		var namespace pulumi.StringInput
		if r.Pod.Namespace != "" {
			namespace = r.Pod.Outputs.Input(r.Pod.Namespace)
		}
		name := in.TLS.NameFor(&r.plan.Outputs, &r.problems, r.plan.Subject, call, namespace)
		ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: in.Hosts, SecretName: name}}
	}
	r.plan.Ingress = ingress
}

func (r *renderer) addRoute() {
	const call, mostHosts = "WithHTTPRoute", 16
	route := r.Route
	if route == nil {
		return
	}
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
			"backendRefs": []any{map[string]any{"name": ServiceName, "port": r.Address().Port}},
		}},
	}
	if len(route.Hosts) > 0 {
		spec["hostnames"] = route.Hosts
	}
	r.plan.Route = &HTTPRoute{Metadata: r.ownMetadata(), Spec: spec}
}
