//go:build e2e

package nodes_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func TestABadDaemonSetStopsAtOneNodeAndAGoodOneReachesAll(t *testing.T) {
	t.Parallel()
	s, pool := onNodes(t, 3)
	agent := func(message string, command ...string) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			_, err := service(s, "agent", message).WithCommand(command...).WithDrainDelay(0).
				WithNodeSelector(pool.Selector()).WithTolerations(pool.Toleration()).DeployAsDaemonSet(ctx)
			return err
		}
	}
	serving := func(message string) (nodes []*kube.Node) {
		for _, pod := range kube.LivePods(t, s.Namespace, "app=agent") {
			if messageOf(pod) == message && readiness(pod) != nil {
				nodes = append(nodes, pool.NodeOf(pod))
			}
		}
		return nodes
	}
	s.Up(agent("v1", "/bin/app"))
	require.ElementsMatch(t, pool.Nodes, serving("v1"))

	require.Contains(t, s.Fail(agent("v2", "/bin/app", "exit", "3")).Text, "CrashLoopBackOff")
	require.Len(t, serving("v1"), 2)

	pool.Nodes[0].Drain()
	s.Up(agent("v3", "/bin/app"))
	require.ElementsMatch(t, pool.Nodes, serving("v3"), "a drained node keeps its daemons")
}

func TestReplicasSpreadAndABudgetPacesADrain(t *testing.T) {
	t.Parallel()
	s, pool := onNodes(t, 3)
	s.Up(deploying(service(s, "web", "v1").WithReplicas(3).SpreadOverNodes().WithPDB(),
		service(s, "zonal", "v1").WithReplicas(6).SpreadOverZones().WithDrainDelay(0)))
	var nodes []*kube.Node
	for _, pod := range kube.LivePods(t, s.Namespace, "app=web") {
		nodes = append(nodes, pool.NodeOf(pod))
	}
	require.ElementsMatch(t, pool.Nodes, nodes)
	zones := map[string]int{}
	for _, pod := range kube.LivePods(t, s.Namespace, "app=zonal") {
		zones[pool.NodeOf(pod).Zone]++
	}
	require.Equal(t, map[string]int{"lab-a": 3, "lab-b": 3}, zones, "though lab-a has two nodes and lab-b one")
	kube.Kubectl(t, "delete", "--namespace", s.Namespace, "deployment/zonal")

	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web"))
	first, second := pool.Nodes[0], pool.Nodes[1]
	first.Cordon()
	second.Cordon()
	kube.Eventually(t, "two nodes are drained at once", func() bool {
		_, onFirst := first.Evict()
		_, onSecond := second.Evict()
		var ready []corev1.Pod
		for _, pod := range kube.LivePods(t, s.Namespace, "app=web") {
			if readiness(pod) != nil {
				ready = append(ready, pod)
			}
		}
		require.GreaterOrEqual(t, len(ready), 2, "the budget lets one pod go at a time")
		return onFirst+onSecond == 0
	})
	traffic := stop()
	require.Empty(t, traffic.Failures)
	require.Positive(t, traffic.Answers["v1"])
}
