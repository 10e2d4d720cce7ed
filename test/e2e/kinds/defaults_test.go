//go:build e2e

package kinds_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestCallersKeepTheOldPortUntilTheReleaseHasPassed(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	web := func(port int) *builder { return service(s, "web", "1").WithPort(port).WithDrainDelay(5 * time.Second) }
	s.Up(asDeployment(web(3000).WithPortName("web")))
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web"))
	s.Fail(asDeployment(web(4000).WithPortName("web").With(crash)))
	s.Fail(nil)
	s.Fail(asDeployment(web(4000).With(crash)))
	require.Len(t, kube.Get[corev1.Service](t, s.Namespace, "services", "web").Spec.Ports, 1)

	// Behind one Service port, neither a new number nor a new name costs a request.
	s.Up(asDeployment(web(4000).WithPortName("web").WithServicePort(3000)))
	s.Up(asDeployment(web(5000).WithServicePort(3000)))
	require.Empty(t, stop().Failures)

	s.Up(asDeployment(web(6000)))
	require.Contains(t, kube.URL(t, s.Namespace, "web"), ":6000")
	require.Equal(t, "1", kube.Call(t, s.Namespace, "web", "/"))
	s.RequireSettled()
}

func TestAMistypedTagStopsNoPodAndFailsACronJob(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	all := func(fault func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			return errors.Join(
				asDeployment(service(s, "alone", "").WithRecreate().With(fault))(ctx),
				asStatefulSet(service(s, "set", "").With(fault))(ctx),
				asDaemonSet(service(s, "agent", "").With(fault))(ctx),
				errorOf(servicedeploy.New("nightly", image).InNamespace(s.NS()).With(fault).
					DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "@yearly"})),
			)
		}
	}
	pods := func() string {
		return kube.Kubectl(t, "-n", s.Namespace, "get", "pods", "-l", "app", "-o", "jsonpath={..metadata.uid}")
	}
	s.Up(all(nil))
	before := pods()
	result := s.Fail(all(mistyped), optup.ContinueOnError())
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "CronJob"} {
		require.Contains(t, result.Text, "cannot be pulled, so the "+kind+" was not changed")
	}
	require.Equal(t, before, pods())
	require.Empty(t, kube.List[batchv1.Job](t, s.Namespace, "jobs"))
}

func TestAnUpdateThatLeavesNoPodFails(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	agent := func() *builder { return service(s, "agent", "1") }
	s.Up(asDaemonSet(agent()))
	requireRefused(t, s.Fail(asDaemonSet(agent().WithNodeSelector(map[string]string{"pool": "mistyped"}))), "would lose every pod")

	// Its pull has no node either, and gives up on that after half a minute.
	nowhere := agent().EditPod(func(pod *corev1.PodSpec) {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: "Exists"}}}},
		}}}
	})
	for range 2 {
		require.Contains(t, s.Fail(asDaemonSet(nowhere)).Text, "fits no node")
	}
	s.Up(asDaemonSet(agent()))
	require.Equal(t, []string{"1"}, messages(t, s, "agent"))
}

func TestWhatWouldBeDroppedIsRefusedAtPreview(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	on := func(host string) servicedeploy.Ingress {
		return servicedeploy.Ingress{Hosts: pulumi.ToStringArray([]string{host})}
	}
	twice := service(s, "web", "").WithIngress(on("a.example")).WithIngress(on("b.example"))
	requireRefused(t, s.Fail(asDeployment(twice)), "to keep both, add Name")

	file := filepath.Join(t.TempDir(), ".env")
	require.NoError(t, os.WriteFile(file, []byte("KEY=TG9yZW0gaXBzdW0gZG9sb3Igc2l0IGFtZXQsIGNvbnNlY3RldHVyIGFkaXBpc2Np\nbmcgZWxpdC4=\n"),
		0o600))
	requireRefused(t, s.Fail(func(ctx *pulumi.Context) error {
		return errorOf(secrets.FromEnvFile("keys", file).InNamespace(s.NS()).Deploy(ctx))
	}), "wrapped onto a new line")
}
