//go:build e2e

package controllers_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func startMetricsServer(t *testing.T, namespace string) {
	config := os.Getenv("KUBECONFIG")
	start(t, "metrics-server", "--kubeconfig", config, "--authentication-kubeconfig", config, "--authorization-kubeconfig", config,
		"--cert-dir", t.TempDir(), "--secure-port", "4443", "--metric-resolution", "10s", "--kubelet-request-timeout", "5s",
		"--kubelet-insecure-tls", "--kubelet-preferred-address-types", "InternalIP")
	kube.Apply(t, namespace, fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: metrics-server}
spec: {ports: [{port: 443}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: metrics-server, labels: {kubernetes.io/service-name: metrics-server}}
addressType: IPv4
endpoints: [{addresses: [%s]}]
ports: [{port: 4443}]
`, nodeIP))
	kube.Eventually(t, "the metrics server listens", func() bool {
		conn, err := net.DialTimeout("tcp", strings.TrimPrefix(kube.URL(t, namespace, "metrics-server"), "http://"), time.Second)
		return err == nil && conn.Close() == nil
	})
	kube.Apply(t, namespace, fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: %s, name: metrics-server}}
`, namespace))
	t.Cleanup(func() { kube.Kubectl(t, "delete", "apiservice", "v1beta1.metrics.k8s.io") })
	kube.Kubectl(t, "wait", "--for=condition=Available", "--timeout=2m", "apiservice/v1beta1.metrics.k8s.io")
}

func TestAServiceScalesUnderLoadAndKeepsItsCountThroughARelease(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	startMetricsServer(t, s.Namespace)
	release := func(message string) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			_, err := web(s, message).WithResources(podbuilder.Resources{CPURequest: "50m"}).
				WithAutoscaling(servicedeploy.Autoscaling{MaxReplicas: 3, CPUPercent: 40}).
				WithScalingBehavior(autoscalingv2.HorizontalPodAutoscalerBehavior{
					ScaleDown: &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(600))},
				}).
				// It has no request, like many that a mesh injects.
				WithSidecar(podbuilder.NewContainer("proxy", pulumi.String("localhost:5000/app:1")).WithCommand("/bin/app", "idle")).
				Deploy(ctx)
			return err
		}
	}
	live := func() *appsv1.Deployment { return kube.Get[appsv1.Deployment](t, s.Namespace, "deployments", "web") }
	s.Up(release("1"))
	require.EqualValues(t, 1, *live().Spec.Replicas)

	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web")+"/work")
	kube.Eventually(t, "the load has added two pods", func() bool { return live().Status.AvailableReplicas == 3 })
	generation := live().Generation
	s.Up(release("2"))
	require.Equal(t, generation+1, live().Generation, "the count changed during the release")
	require.EqualValues(t, 3, live().Status.UpdatedReplicas)
	require.Empty(t, stop().Failures)
}
