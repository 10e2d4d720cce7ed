//go:build e2e

package nodes_test

import (
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func TestAVolumeKeepsOneWriterAndItsDataAcrossNodes(t *testing.T) {
	t.Parallel()
	s, pool := onNodes(t, 2)
	// Every node can mount the first volume, and nothing stops two from doing so. The second is on one node's disk.
	roamingDir := kube.Volume(t, s.Namespace)
	local, localDir := pool.LocalClass()
	program := func(message string) pulumi.RunFunc {
		writer := func(name, class string) *builder {
			return service(s, name, message).WithCommand(kube.OneWriter...).WithDrainDelay(0).WithRollback().
				WithStorage(servicedeploy.Storage{Size: "1Gi", Class: class, MountPath: "/data"})
		}
		return deploying(writer("roaming", s.Namespace), writer("bound", local))
	}
	home, other := pool.Nodes[0], pool.Nodes[1]
	other.Cordon()
	s.Up(program("v1"))
	kube.Put(t, s.Namespace, "roaming", "/file?path=/data/note", "kept")
	kube.Put(t, s.Namespace, "bound", "/file?path=/data/note", "kept")

	other.Uncordon()
	home.Cordon()
	result, err := upWhile(s, program("v2"), func() {
		kube.Eventually(t, "one service has moved, and the other waits for its node", func() bool {
			roaming, bound := kube.LivePods(t, s.Namespace, "app=roaming"), kube.LivePods(t, s.Namespace, "app=bound")
			return len(roaming) == 1 && messageOf(roaming[0]) == "v2" && readiness(roaming[0]) != nil &&
				len(bound) == 1 && messageOf(bound[0]) == "v2" && bound[0].Spec.NodeName == ""
		})
		home.Uncordon()
	})
	require.NoError(t, err, result.Text)

	for name, node := range map[string]*kube.Node{"roaming": other, "bound": home} {
		require.Equal(t, node.Name, kube.LivePods(t, s.Namespace, "app="+name)[0].Spec.NodeName, name)
		require.Equal(t, "v2", kube.Call(t, s.Namespace, name, "/"), name)
		require.Equal(t, "kept", kube.Call(t, s.Namespace, name, "/file?path=/data/note"), name)
	}
	kube.RequireOneWriter(t, roamingDir)
	kube.RequireOneWriter(t, filepath.Join(localDir, "bound-data"))
}
