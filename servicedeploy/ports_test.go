package servicedeploy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func ports(service *corev1.Service) (all []string) {
	for _, port := range service.Spec.Ports {
		all = append(all, fmt.Sprintf("%s %d to %s", port.Name, port.Port, &port.TargetPort))
	}
	return all
}

func TestARenamedPortIsReachedByNumber(t *testing.T) {
	stack := deploytest.Run(t, deploying(service("api").WithPortName("grpc").WithAppProtocol("grpc").WithExtraPort("http", 8080).
		WithIngress(servicedeploy.Ingress{Hosts: pulumi.ToStringArray([]string{"example.com"})})))
	main := deploytest.Get[corev1.Service](t, stack, "api")
	assert.Equal(t, []string{"grpc 3000 to 3000", "http 8080 to http"}, ports(main))
	assert.Equal(t, "grpc", *main.Spec.Ports[0].AppProtocol)
	assert.Equal(t, "grpc", deploytest.Get[appsv1.Deployment](t, stack, "api").Spec.Template.Spec.Containers[0].Ports[0].Name)
	assert.EqualValues(t, 3000,
		deploytest.Get[networkingv1.Ingress](t, stack, "api").Spec.Rules[0].HTTP.Paths[0].Backend.Service.Port.Number)
	assert.Contains(t, dependencies(stack)["Service api"], "Ingress api")
}

func TestASidecarsPortIsExposedAndScraped(t *testing.T) {
	type ServiceMonitor struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port, Path string }
		}
	}
	api := func() *builder {
		return service("api").WithSidecar(container("proxy").WithPort("console", 9901).WithPort("stats", 9102)).
			WithExtraPort("admin", 9901).WithMetricsAt(9102, "/stats").
			WithServiceMonitor(pulumi.StringMap{"release": pulumi.String("prometheus")})
	}
	stack := deploytest.Run(t, deploying(api()))
	assert.Equal(t, []string{"http 3000 to http", "admin 9901 to console"}, ports(deploytest.Get[corev1.Service](t, stack, "api")))
	template := deploytest.Get[appsv1.Deployment](t, stack, "api").Spec.Template
	assert.Equal(t, "9102", template.Annotations["prometheus.io/port"])
	assert.NotContains(t, env(template.Spec.Containers[0]), "PROMETHEUS_METRICS", "it would listen there too")

	monitor, scraped := deploytest.Get[ServiceMonitor](t, stack, "api"), deploytest.Get[corev1.Service](t, stack, "api-metrics")
	assert.Equal(t, "prometheus", monitor.Labels["release"])
	assert.Equal(t, []struct{ Port, Path string }{{"metrics", "/stats"}}, monitor.Spec.Endpoints)
	assert.Equal(t, []string{"metrics 9102 to 9102"}, ports(scraped))
	require.NotEmpty(t, monitor.Spec.Selector.MatchLabels)
	assert.Subset(t, scraped.Labels, monitor.Spec.Selector.MatchLabels)

	shared := deploytest.Run(t, func(ctx *pulumi.Context) error {
		return errorOf(servicedeploy.NewGroup("all", service("a"), api().WithPortName("grpc").WithExtraService("public", nil)).
			AsMonopod(true).Deploy(ctx))
	})
	for _, name := range []string{"api", "api-public"} {
		assert.Equal(t, []string{"grpc 3000 to api-grpc", "admin 9901 to api-console"},
			ports(deploytest.Get[corev1.Service](t, shared, name)))
	}
}

func TestAnIngressReplacesOnlyOneOfItsName(t *testing.T) {
	on := func(name, host string, paths ...servicedeploy.Path) servicedeploy.Ingress {
		return servicedeploy.Ingress{Name: name, Hosts: pulumi.ToStringArray([]string{host}), Paths: paths}
	}
	stack := deploytest.Run(t, deploying(service("api").WithExtraPort("admin", 81).
		With(func(b *builder) { b.WithIngress(on("", "first.example.com")) }).
		WithIngress(on("staff", "staff.example.com", servicedeploy.Path{Path: "/login", Exact: true},
			servicedeploy.Path{Path: "/admin", Port: "admin"})).
		WithIngress(on("", "second.example.com"))))
	var routes []string
	for _, ingress := range deploytest.All[networkingv1.Ingress](t, stack) {
		for _, path := range ingress.Spec.Rules[0].HTTP.Paths {
			routes = append(routes, fmt.Sprint(ingress.Name, " ", ingress.Spec.Rules[0].Host, path.Path, " ", *path.PathType, " ",
				path.Backend.Service.Port.Name))
		}
	}
	assert.Equal(t, []string{
		"api second.example.com/ Prefix http", "api-staff staff.example.com/login Exact http",
		"api-staff staff.example.com/admin Prefix admin",
	}, routes)
}

func TestASecondIngressOrRouteDropsOnlyADefault(t *testing.T) {
	on := func(host string) func(*builder) {
		return func(b *builder) { b.WithIngress(servicedeploy.Ingress{Hosts: pulumi.ToStringArray([]string{host})}) }
	}
	ingress := servicedeploy.Ingress{Hosts: pulumi.ToStringArray([]string{"own.example.com"})}
	route, named := servicedeploy.HTTPRoute{Gateway: shop}, servicedeploy.HTTPRoute{Gateway: shop, Name: "staff"}
	const fix = `add Name: "second"`
	requireRefused(t, map[string]misuse{
		"two Ingresses":         {deploying(service("api").WithIngress(ingress).WithIngress(ingress)), fix},
		"two routes":            {deploying(service("api").WithHTTPRoute(route).WithHTTPRoute(route)), fix},
		"two of one name":       {deploying(service("api").WithHTTPRoute(named).WithHTTPRoute(named)), `add Name: "staff-second"`},
		"a default after one":   {deploying(service("api").WithIngress(ingress).With(on("a.example.com"))), fix},
		"two in one default":    {deploying(service("api").With(func(b *builder) { b.WithIngress(ingress).WithIngress(ingress) })), fix},
		"two after a default":   {deploying(service("api").With(on("a.example.com")).WithIngress(ingress).WithIngress(ingress)), fix},
		"one more on its clone": {deploying(service("api").WithIngress(ingress).Clone().WithIngress(ingress)), fix},
	})

	for want, b := range map[string]*builder{
		"own.example.com": service("api").With(on("a.example.com")).WithIngress(ingress).WithHTTPRoute(route).WithHTTPRoute(named),
		"b.example.com":   service("api").With(on("a.example.com"), on("b.example.com")),
	} {
		rules := deploytest.Get[networkingv1.Ingress](t, deploytest.Run(t, deploying(b)), "api").Spec.Rules
		require.Len(t, rules, 1)
		assert.Equal(t, want, rules[0].Host)
	}
}

func TestAServiceLinkThatLooksLikeAPortIsWarnedOf(t *testing.T) {
	warnings := func(services ...*builder) []string {
		return deploytest.Run(t, func(ctx *pulumi.Context) (err error) {
			for _, b := range services {
				err = errors.Join(err, deploying(b)(ctx))
			}
			return err
		}, deploytest.Preview()).Warnings()
	}
	for _, found := range [][]string{
		warnings(service("metrics"), service("api").WithMetrics()), warnings(service("api").WithMetrics(), service("metrics")),
	} {
		require.Len(t, found, 1)
		assert.Contains(t, found[0], `service "api": the Service "metrics" makes Kubernetes set METRICS_PORT=tcp://`)
	}
	assert.Empty(t, warnings(service("metrics"), service("a").WithMetrics().WithoutServiceLinks(),
		service("b").WithMetricsAt(9000, "/metrics"),
		service("c").WithMetrics().InNamespace(pulumi.String("other")), service("d")))
}

func TestPortMisuse(t *testing.T) {
	api := func() *builder { return service("api") }
	routed := func(paths ...servicedeploy.Path) pulumi.RunFunc {
		return deploying(api().WithHTTPRoute(servicedeploy.HTTPRoute{Gateway: shop, Paths: paths}))
	}
	requireRefused(t, map[string]misuse{
		"bad name":            {deploying(api().WithPortName("gRPC")), `WithPortName: "gRPC"`},
		"reserved name":       {deploying(api().WithPortName("metrics")), "for another port"},
		"bad protocol":        {deploying(api().WithAppProtocol("a b")), "WithAppProtocol"},
		"headless and mapped": {deploying(api().WithHeadlessService().WithServicePort(80)), "remove WithServicePort"},
		"headless node port":  {deploying(api().WithHeadlessService().WithNodePort(30080)), "needs an address of its own"},
		"node port of ClusterIP": {
			deploying(api().WithServiceType(corev1.ServiceTypeClusterIP).WithNodePort(30080)), "no port on the nodes",
		},
		"rolling host port": {deploying(api().WithHostPort("http", 80)), "use WithRecreate"},
		"nameless Service":  {deploying(api().WithExtraService("", nil)), "the name is empty"},
		"long Service name": {deploying(api().WithExtraService(strings.Repeat("a", 60), nil)), "not a valid Service name"},
		"taken Service name": {
			deploying(api().WithServiceMonitor(nil).WithExtraService("metrics", nil)), `two of the Service "api-metrics"`,
		},
		"unknown port": {routed(servicedeploy.Path{Port: "admin"}), `no port named "admin"`},
		"path twice":   {routed(servicedeploy.Path{}, servicedeploy.Path{Path: "/"}), "listed twice"},
	})
}
