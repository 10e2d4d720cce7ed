package plan

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// routePath is what both an Ingress and an HTTPRoute accept in a path prefix.
var routePath = regexp.MustCompile(`^/([-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2}){0,300}$`)

func (r *renderer) checkRouting(call string, hosts []string, prefix string) string {
	if r.def.Network.Worker {
		r.problems.Addf("AsWorker", "a worker has no Service for WithIngress or WithHTTPRoute to route to; remove one of the calls")
	}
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
