//go:build e2e

package nodes_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func TestALostNodeStartsTheSoakAgain(t *testing.T) {
	t.Parallel()
	// Longer than the cluster takes to notice the loss.
	const soak = 20 * time.Second
	s, pool := onNodes(t, 2)
	// The check needs a port forward to the node.
	web := func(message string) *builder {
		return service(s, "web", message).WithChecks(check.HTTP("/").Contains(message)).WithRollback()
	}
	lost, kept := pool.Nodes[0], pool.Nodes[1]
	lost.Cordon()
	s.Up(deploying(web("v1")))
	lost.Uncordon()
	kept.Cordon()

	result, err := upWhile(s, deploying(web("v2").WithSoak(soak)), func() {
		kube.Eventually(t, "the new pod soaks", func() bool {
			for _, pod := range kube.LivePods(t, s.Namespace, "app=web") {
				if pod.Spec.NodeName == lost.Name && readiness(pod) != nil {
					return true
				}
			}
			return false
		})
		lost.Stop()
		kept.Uncordon()
	})
	require.NoError(t, err, result.Text)

	pods := kube.LivePods(t, s.Namespace, "app=web")
	require.Len(t, pods, 1)
	require.Equal(t, "v2", messageOf(pods[0]))
	require.Equal(t, kept.Name, pods[0].Spec.NodeName)
	require.NotNil(t, readiness(pods[0]))
	require.GreaterOrEqual(t, time.Since(readiness(pods[0]).LastTransitionTime.Time), soak, "the second pod had a whole soak")
}
