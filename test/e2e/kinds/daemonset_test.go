//go:build e2e

package kinds_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestADaemonSetServesItsNodeAndIsRolledBack(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	onNode := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(onNode, "name"), []byte("the node's file"), 0o600))
	agent := func(message string) *builder {
		return service(s, "agent", message).WithHostPort("http", 19100).WithVolume(podbuilder.HostPath("node", onNode)).
			WithReadOnlyMount("node", "/node").
			WithChecks(check.HTTP("/").Contains("good"), check.Command("/bin/app", "get", "$(TARGET_URL)/healthz")).WithSoak(2 * time.Second).
			WithRollback()
	}
	s.Up(asDaemonSet(agent("good 1")))
	pod := kube.List[corev1.Pod](t, s.Namespace, "pods", "app=agent")[0]
	require.Equal(t, "the node's file", inPod(t, s, pod.Name, "/bin/app", "get", "http://"+pod.Status.HostIP+":19100/file?path=/node/name"))

	mistyped := agent("good 2").EditContainer(func(c *corev1.Container) { c.Image = "localhost:5000/app:mistyped" })
	require.Contains(t, s.Fail(asDaemonSet(mistyped)).Text, "so the DaemonSet was not changed")
	require.Nil(t, kube.Get[corev1.Pod](t, s.Namespace, "pods", pod.Name).DeletionTimestamp)

	for _, bad := range []*builder{agent("good 2").With(crash), agent("wrong")} {
		require.Contains(t, s.Fail(asDaemonSet(bad)).Text, rolledBack)
		require.Equal(t, []string{"good 1"}, messages(t, s, "agent"))
	}
	_, err := s.UpWithPlan(asDaemonSet(agent("good 2")))
	require.NoError(t, err)
	require.Equal(t, []string{"good 2"}, messages(t, s, "agent"))
	s.RequireSettled()
}
