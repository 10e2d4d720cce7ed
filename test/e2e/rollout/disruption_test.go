//go:build e2e

package rollout_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// runningPod returns the name of a pod that runs and is not on its way out.
func runningPod(t *testing.T, namespace string) (name string) {
	t.Helper()
	kube.Eventually(t, "a pod runs", func() bool {
		for _, pod := range kube.LivePods(t, namespace) {
			if pod.Status.Phase == corev1.PodRunning {
				name = pod.Name
			}
		}
		return name != ""
	})
	return name
}

func TestAJobThatLosesItsPodIsDisrupted(t *testing.T) {
	t.Parallel()
	remove := func(t testing.TB, namespace, pod string) {
		kube.Kubectl(t, "-n", namespace, "delete", "pod", pod, "--wait=false")
	}
	const ignoresSIGTERM = shell + `, command: [sleep, "600"]`
	for name, c := range map[string]struct {
		container, says string
		lose            func(t testing.TB, namespace, pod string)
	}{
		"evicted":                   {ignoresSIGTERM, "the pod was evicted", kube.Evict},
		"evicted, and exits with 0": {app + `, command: [app, idle]`, "the pod was evicted", kube.Evict},
		"deleted":                   {ignoresSIGTERM, "the pod was deleted", remove},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := release(t, kube.Namespace(t), rollout.KindJob, "web",
				`restartPolicy: Never, containers: [{`+c.container+`}]`, "backoffLimit: 0")
			waiting := start(func(opts rollout.Options) error { return wait(t, target, opts) })
			waiting.shows(t, "1 active")
			pod := runningPod(t, target.Namespace)
			c.lose(t, target.Namespace, pod)
			report := requireReason(t, <-waiting.done, rollout.ReasonDisrupted)
			assert.Contains(t, report.Message, c.says)
			assert.Equal(t, pod, report.Pod)
		})
	}
}

func TestTheSuccessorOfAnEvictedPodSoaksInFull(t *testing.T) {
	t.Parallel()
	const soak = 12 * time.Second
	target := deploy(t, kube.Namespace(t), healthy)
	waiting := start(func(opts rollout.Options) error {
		opts.Soak = soak
		return wait(t, target, opts)
	})
	waiting.shows(t, "checking that they stay up")
	kube.Evict(t, target.Namespace, runningPod(t, target.Namespace))
	require.NoError(t, <-waiting.done)
	successor := kube.Get[corev1.Pod](t, target.Namespace, "pods", runningPod(t, target.Namespace))
	assert.GreaterOrEqual(t, time.Since(successor.Status.ContainerStatuses[0].State.Running.StartedAt.Time), soak)
}
