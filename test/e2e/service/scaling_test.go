//go:build e2e

package service_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/suspend"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func autoscaled(least int) func(*builder) {
	return func(b *builder) {
		b.WithResources(tiny).WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: least, MaxReplicas: 5, CPUPercent: 60, MemoryPercent: 80})
	}
}

func TestReplicasPassToAndFromTheAutoscaler(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	api := func(version string) *builder { return web(s, "api", version).WithResources(tiny) }
	s.Up(deploying(api("v1").WithReplicas(3)))
	pods := kube.Kubectl(t, "-n", s.Namespace, "get", "pods", "-o", "name")

	s.Up(deploying(api("v1").With(autoscaled(1))))
	requireReplicas(t, s, "api", 3)
	require.Equal(t, pods, kube.Kubectl(t, "-n", s.Namespace, "get", "pods", "-o", "name"), "turning autoscaling on stopped a pod")

	kube.Kubectl(t, "-n", s.Namespace, "scale", "deployment/api", "--replicas=2")
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "status", "deployment/api")
	s.RequireSettled()
	// The provider takes over what kubectl edits, and would then reset it.
	kube.Kubectl(t, "-n", s.Namespace, "patch", "deployment/api", "-p", `{"spec":{"replicas":3}}`)
	s.Up(deploying(api("v2").With(autoscaled(1))))
	requireReplicas(t, s, "api", 3)

	s.Up(deploying(api("v2").With(autoscaled(2)).Suspended(true)))
	requireReplicas(t, s, "api", 0)
	s.RequireSettled()
	s.Up(deploying(api("v2").With(autoscaled(2))))
	requireReplicas(t, s, "api", 2)

	requireAutoscaling := func() {
		t.Helper()
		spec := kube.Get[autoscalingv2.HorizontalPodAutoscaler](t, s.Namespace, "horizontalpodautoscalers", "api").Spec
		require.Equal(t, []int32{2, 5}, []int32{*spec.MinReplicas, spec.MaxReplicas})
		requireReplicas(t, s, "api", 2)
	}
	refused := s.Fail(deploying(api("v3").WithReplicas(1).EditPod(func(pod *corev1.PodSpec) { pod.DNSPolicy = "Unheard" })))
	require.Contains(t, refused.Text, "Unheard")
	requireAutoscaling()
	s.Fail(deploying(api("v3").WithReplicas(1).With(crash)))
	s.Up(deploying(api("v2").With(autoscaled(2))))
	requireAutoscaling()

	// The start is slow enough for the autoscaler to act before Pulumi deletes it.
	s.Up(deploying(api("v4").WithReplicas(1).WithEnv("START_DELAY", pulumi.String("4s"))))
	requireReplicas(t, s, "api", 1)
	require.False(t, kube.Exists(t, s.Namespace, "horizontalpodautoscalers", "api"))
}

func TestUpdateAfterASuspendFromOutside(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	release := func(version string, suspended bool) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			if _, err := web(s, "report", version).Suspended(suspended).DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "0 0 1 1 *"}); err != nil {
				return err
			}
			return deploying(web(s, "fixed", version).WithReplicas(2).Suspended(suspended),
				web(s, "scaled", version).With(autoscaled(2)).Suspended(suspended))(ctx)
		}
	}
	paused := func() bool { return *kube.Get[batchv1.CronJob](t, s.Namespace, "cronjobs", "report").Spec.Suspend }
	client, err := suspend.NewClient(kube.Config(t))
	require.NoError(t, err)
	const ours = "app.kubernetes.io/managed-by=pulumi-servicedeploy"
	s.Up(release("v1", false))
	requireReplicas(t, s, "scaled", 2)

	_, err = client.SuspendAll(t.Context(), s.Namespace, ours, suspend.Options{})
	require.NoError(t, err)
	require.Empty(t, s.Up(release("v1", false)).Changes)
	require.Empty(t, kube.List[corev1.Pod](t, s.Namespace, "pods"))

	require.Contains(t, s.Up(release("v2", false)).Text, "no pod has run this release")
	requireReplicas(t, s, "fixed", 2)
	require.False(t, paused())
	requireReplicas(t, s, "scaled", 0)
	require.Equal(t, "2", deployment(t, s, "scaled").Annotations[stored.SuspendedReplicasAnnotation])

	_, err = client.ResumeAll(t.Context(), s.Namespace, ours, suspend.Options{Timeout: 2 * time.Minute})
	require.NoError(t, err)
	require.Equal(t, "v2", answer(t, s, "scaled", "/"))
	require.Empty(t, s.Up(release("v2", false), optup.Refresh()).Destructive())
	requireReplicas(t, s, "scaled", 2)

	s.Up(release("v2", true))
	require.True(t, paused())
	requireReplicas(t, s, "fixed", 0)
	requireReplicas(t, s, "scaled", 0)
}
