package servicedeploy_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestARouteOfAMeshHasTheServiceAsItsParent(t *testing.T) {
	type route = servicedeploy.HTTPRoute
	routed := func(r route) pulumi.RunFunc { return deploying(service("api").WithServicePort(80).WithHTTPRoute(r)) }
	assert.Contains(t, deploytest.Run(t, routed(route{Mesh: true})).YAML(), `spec:
  parentRefs:
  - group: ""
    kind: Service
    name: api
    port: 80
  rules:
  - backendRefs:
    - name: api
      port: 80
`)

	const fix = "takes only a Name"
	requireRefused(t, map[string]misuse{
		"no address":  {deploying(service("api").WithHeadlessService().WithHTTPRoute(route{Mesh: true})), "a headless one has none"},
		"a Gateway":   {routed(route{Mesh: true, Gateway: shop}), fix},
		"a namespace": {routed(route{Mesh: true, GatewayNamespace: shop}), fix},
		"a listener":  {routed(route{Mesh: true, Listener: "https"}), fix},
		"a host":      {routed(route{Mesh: true, Hosts: pulumi.StringArray{shop}}), fix},
		"a path":      {routed(route{Mesh: true, Paths: []servicedeploy.Path{{Path: "/api"}}}), fix},
	})
}
