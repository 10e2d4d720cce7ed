//go:build e2e

package kube

import (
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// proxied reports whether this node sends a Service's first port to ready endpoints and to no others, or it has none. The API does
// not show that, so it reads kube-proxy's rules.
func proxied(t testing.TB, namespace, service string) bool {
	t.Helper()
	spec := Get[corev1.Service](t, namespace, "services", service).Spec
	require.NotNil(t, net.ParseIP(spec.ClusterIP), "Service %s has no cluster IP", service)
	require.NotEmpty(t, spec.Ports, "Service %s has no port", service)
	port, ready := spec.Ports[0], sets.New[string]()
	for _, slice := range List[discoveryv1.EndpointSlice](t, namespace, "endpointslices", discoveryv1.LabelServiceName+"="+service) {
		for _, endpoint := range slice.Endpoints {
			for _, listed := range slice.Ports {
				if ptr.Deref(listed.Name, "") == port.Name && ptr.Deref(endpoint.Conditions.Ready, true) {
					ready.Insert(fmt.Sprint(endpoint.Addresses[0], ":", *listed.Port))
				}
			}
		}
	}
	if ready.Len() == 0 {
		return true
	}
	rules, err := exec.CommandContext(t.Context(), "iptables-save", "--table", "nat").CombinedOutput()
	require.NoError(t, err, "%s", rules)
	name, routed := strings.TrimSuffix(namespace+"/"+service+":"+port.Name, ":"), sets.New[string]()
	for _, match := range regexp.MustCompile(`"`+regexp.QuoteMeta(name)+` -> (\S+)"`).FindAllStringSubmatch(string(rules), -1) {
		routed.Insert(match[1])
	}
	entry := fmt.Sprintf(`"%s cluster IP" -m tcp --dport %d `, name, port.Port)
	return strings.Contains(string(rules), entry) && routed.Len() > 0 && ready.IsSuperset(routed)
}
