//go:build e2e

package service_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/suspend"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestFiveServicesInOnePodAndApart(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	names := []string{"auth", "api", "front", "search", "mail"}
	type mode struct {
		monopod, suspended bool
		color              string
		mail               func(*builder)
	}
	release := func(m mode) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			config, err := configmaps.New("config", pulumi.StringMap{"color": pulumi.String("color " + m.color)}).InNamespace(s.NS()).Deploy(ctx)
			if err != nil {
				return err
			}
			auth := web(s, "auth", "auth").WithMetrics()
			// One is ready only while another answers, and one cannot even start before that.
			api := web(s, "api", "api").WithMetrics().After(auth).WithEnv("NEEDS_URL", pulumi.Sprintf("%s/healthz", auth.URL())).With(autoscaled(1))
			front := web(s, "front", "front").After(api).WithInitContainer(podbuilder.NewContainer("wait", image).
				WithCommand("sh", "-c", `until /bin/app get "$API"; do sleep 0.2; done`).WithEnv("API", api.URL()))
			search := web(s, "search", "search").WithPort(3001).WithConfigFiles("/config", config)
			mail := web(s, "mail", "mail").WithConfigFiles("/config", config).With(m.mail)
			shop, err := servicedeploy.NewGroup("shop", mail, search, front, api, auth).AsMonopod(m.monopod).Suspended(m.suspended).Deploy(ctx)
			if err != nil {
				return err
			}
			ctx.Export("url", shop.Member(front).URL)
			return after(ctx, s, shop)
		}
	}
	ips := map[string]string{}
	requireServing := func(pods int) {
		t.Helper()
		require.Len(t, kube.List[appsv1.Deployment](t, s.Namespace, "deployments"), pods)
		hosts := map[string]bool{}
		for _, name := range names {
			requireAnswer(t, s, name, "/", name)
			hosts[answer(t, s, name, "/hostname")] = true
			if _, seen := ips[name]; !seen {
				ips[name] = clusterIP(t, s, name)
			}
			require.Equal(t, ips[name], clusterIP(t, s, name))
		}
		require.Len(t, hosts, pods)
	}

	failed := s.Fail(release(mode{monopod: true, mail: crash}))
	require.Contains(t, failed.Text, `member "mail" failed`)
	require.Contains(t, failed.Text, "WithAutoscaling is ignored for api")
	require.False(t, kube.Exists(t, s.Namespace, "configmaps", "after"))

	s.Up(release(mode{monopod: true}))
	together := s.Outputs()
	kube.Eventually(t, "one pod is left", func() bool { return len(kube.List[corev1.Pod](t, s.Namespace, "pods")) == 1 })
	requireServing(1)
	s.RequireSettled()

	s.Up(release(mode{}))
	require.Equal(t, together, s.Outputs())
	requireServing(5)
	s.Up(release(mode{monopod: true}))
	requireServing(1)

	s.Up(release(mode{monopod: true, color: "blue"}))
	requireAnswer(t, s, "search", "/file?path=/config/color", "color blue")
	s.Up(release(mode{monopod: true, color: "blue", suspended: true}))
	requireReplicas(t, s, "shop", 0)
	s.Up(release(mode{monopod: true, color: "blue"}))
	requireServing(1)

	client, err := suspend.NewClient(kube.Config(t))
	require.NoError(t, err)
	for range 2 {
		results, err := client.SuspendAll(t.Context(), s.Namespace, "servicedeploy/monopod=true,member.servicedeploy/mail", suspend.Options{})
		require.NoError(t, err)
		require.EqualValues(t, 1, results[0].Replicas)
		require.Empty(t, kube.List[corev1.Pod](t, s.Namespace, "pods"))
	}
	_, err = client.Resume(t.Context(), suspend.Workload{Kind: suspend.Deployment, Namespace: s.Namespace, Name: "shop"}, suspend.Options{})
	require.NoError(t, err)
	requireServing(1)
	s.RequireSettled()
}
