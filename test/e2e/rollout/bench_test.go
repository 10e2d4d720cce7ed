//go:build e2e

package rollout_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// BenchmarkVerdict reports the time from the deciding status change, as a watch
// of its own sees it, to the return of Wait with its whole report.
func BenchmarkVerdict(b *testing.B) {
	pods := corev1.SchemeGroupVersion.WithResource("pods")
	container := func(decides func(corev1.ContainerStatus) bool) func(map[string]any) bool {
		return func(object map[string]any) bool {
			var pod corev1.Pod
			return runtime.DefaultUnstructuredConverter.FromUnstructured(object, &pod) == nil &&
				slices.ContainsFunc(pod.Status.ContainerStatuses, decides)
		}
	}
	for _, c := range []struct {
		name, pod string
		reason    rollout.Reason
		resource  schema.GroupVersionResource
		decides   func(map[string]any) bool
	}{
		{"ready", healthy, "", appsv1.SchemeGroupVersion.WithResource("deployments"), func(object map[string]any) bool {
			available, _, _ := unstructured.NestedInt64(object, "status", "availableReplicas")
			return available == 1
		}},
		{"crash", crashes, rollout.ReasonCrashLoop, pods, container(func(s corev1.ContainerStatus) bool {
			return s.RestartCount > 0 && s.State.Running == nil
		})},
		{"oom", `containers: [{` + app + `, command: [app, oom], resources: {limits: {memory: 32Mi}}}]`, rollout.ReasonOOMKilled, pods,
			container(func(s corev1.ContainerStatus) bool { return s.State.Terminated != nil || s.RestartCount > 0 })},
		{"image", `containers: [{name: app, image: "localhost:5000/app:absent"}]`, rollout.ReasonImageNotFound, pods,
			container(func(s corev1.ContainerStatus) bool { return s.State.Waiting != nil && s.State.Waiting.Message != "" })},
	} {
		b.Run(c.name, func(b *testing.B) {
			var lags []time.Duration
			for b.Loop() {
				namespace := kube.Namespace(b)
				watch, err := kube.Client(b).Resource(c.resource).Namespace(namespace).Watch(b.Context(),
					metav1.ListOptions{ResourceVersion: "0"})
				require.NoError(b, err)
				decided := make(chan time.Time, 1)
				go func() {
					defer close(decided)
					defer watch.Stop()
					for event := range watch.ResultChan() {
						if object, ok := event.Object.(*unstructured.Unstructured); ok && c.decides(object.Object) {
							decided <- time.Now()
							return
						}
					}
				}()
				err = wait(b, deploy(b, namespace, c.pod), rollout.Options{})
				returned := time.Now()
				if c.reason == "" {
					require.NoError(b, err)
				} else {
					require.ErrorContains(b, err, string(c.reason))
				}
				at, seen := <-decided
				require.True(b, seen, "the benchmark's own watch ended early")
				lags = append(lags, returned.Sub(at))
			}
			slices.Sort(lags)
			b.ReportMetric(lags[len(lags)/2].Seconds()*1000, "ms-median-lag")
			b.ReportMetric(lags[len(lags)-1].Seconds()*1000, "ms-max-lag")
		})
	}
}

// BenchmarkHundredWaits reports what 100 concurrent waits on ready Deployments cost.
func BenchmarkHundredWaits(b *testing.B) {
	namespace, p := kube.Namespace(b), newProxy(b)
	var targets []rollout.Target
	for i := range 100 {
		targets = append(targets, release(b, namespace, rollout.KindDeployment, fmt.Sprint("web-", i), healthy, "replicas: 0"))
	}
	waiter, err := rollout.NewWaiter(p.config())
	require.NoError(b, err)
	waitForAll := func() {
		var waits sync.WaitGroup
		for _, target := range targets {
			waits.Go(func() { assert.NoError(b, waiter.Wait(b.Context(), target, rollout.Options{Timeout: giveUp})) })
		}
		waits.Wait()
	}
	waitForAll()
	p.requests.Store(0)
	for b.Loop() {
		waitForAll()
	}
	b.ReportMetric(float64(p.requests.Load())/float64(b.N), "requests/op")
}
