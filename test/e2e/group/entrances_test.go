//go:build e2e

package group_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// The API changes only its Ingress, and the set only its config.
func TestAnIngressAndASetsConfigGoBackWithTheGroup(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := func(version string, crashes bool) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			config, err := configmaps.New("db", pulumi.StringMap{"VERSION": pulumi.String(version)}).InNamespace(s.NS()).Deploy(ctx)
			if err != nil {
				return err
			}
			group := servicedeploy.NewGroup("shop").WithRollback()
			api := group.Add(server(s.Namespace, "api", "1", "api").WithIngress(servicedeploy.Ingress{
				Paths:       []servicedeploy.Path{{Path: "/v" + version}},
				Annotations: pulumi.StringMap{"example.com/only-in-" + version: pulumi.String("yes")},
			}))
			db := group.AddStatefulSet(server(s.Namespace, "db", "1", "db").WithConfigEnv(config))
			if web := group.Add(server(s.Namespace, "web", "1", version).After(api, db)); crashes {
				web.WithCommand("/bin/app", "exit", "3")
			}
			return errorOf(group.Deploy(ctx))
		}
	}
	requireVersion := func(version, other string) {
		t.Helper()
		ingress := kube.Get[networkingv1.Ingress](t, s.Namespace, "ingresses", "api")
		require.Equal(t, "/v"+version, ingress.Spec.Rules[0].HTTP.Paths[0].Path)
		require.Contains(t, ingress.Annotations, "example.com/only-in-"+version)
		require.NotContains(t, ingress.Annotations, "example.com/only-in-"+other)
		requireAnswer(t, s, "db", "/env/VERSION", version)
	}
	s.Up(program("1", false))
	for range 2 { // In the second, Pulumi has nothing to write.
		s.Fail(program("2", true))
		requireVersion("1", "2")
	}
	s.Up(program("2", false))
	requireVersion("2", "1")

	s.Fail(program("3", true))
	requireVersion("2", "3")
	s.Up(program("4", false))
	requireVersion("4", "2")
	s.RequireSettled()
	s.Destroy()
}
