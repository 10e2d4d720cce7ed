//go:build e2e

package safe_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const isCanary, isStable = "servicedeploy/canary", "app=web,!servicedeploy/canary"

func half(hold time.Duration) func(*builder) {
	return canary(servicedeploy.Step{Percent: 50, Hold: hold})
}

func autoscaled(b *builder) {
	b.WithResources(podbuilder.Resources{CPURequest: "5m"}).
		WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: 1, MaxReplicas: 4, CPUPercent: 80})
}

func init() {
	releases["autoscaled"] = plain.and(autoscaled)
	releases["autoscaled, holding"] = plain.saying("good 2").and(autoscaled, holds)
	releases["autoscaled, guarded"] = plain.and(autoscaled, holds)
}

func selectorOf(t *testing.T, namespace string) labels.Set {
	return kube.Get[corev1.Service](t, namespace, "services", "web").Spec.Selector
}

// joinedCanaries returns the canary's pods that the Service selects.
func joinedCanaries(t *testing.T, namespace string) []corev1.Pod {
	return kube.LivePods(t, namespace, isCanary, selectorOf(t, namespace).String())
}

// onceJoined is a check that calls look, on a goroutine of its own, the first time that the canary is in the Service.
func onceJoined(t *testing.T, namespace string, look func()) func(*builder) {
	var looked atomic.Bool
	t.Cleanup(func() { assert.True(t, looked.Load(), "the canary never joined the Service") })
	return checked(check.Func("look", func(context.Context, check.Candidate) error {
		if len(joinedCanaries(t, namespace)) > 0 && !looked.Swap(true) {
			look()
		}
		return nil
	}))
}

// reachesCanary reports whether a Service comes to answer with the message of the second release.
func reachesCanary(t *testing.T, namespace, service string) bool {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if strings.TrimSpace(kube.Call(t, namespace, service, "/")) == "good 2" {
			return true
		}
	}
	return false
}

// evictPod asks as a drain does, so a budget can refuse.
func evictPod(t *testing.T, pod corev1.Pod) error {
	eviction := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "policy/v1", "kind": "Eviction"}}
	eviction.SetName(pod.Name)
	pods := kube.Client(t).Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(pod.Namespace)
	_, err := pods.Create(t.Context(), eviction, metav1.CreateOptions{}, "eviction")
	return err
}

func TestAHoldCountsNoTimeWithoutItsPods(t *testing.T) {
	t.Parallel()
	const hold = 8 * time.Second
	s := stack.New(t)
	first := plain.and(half(hold))
	s.Up(first.in(s.Namespace))
	before := deployment(t, s.Namespace)

	// The fault shows only in a pod that serves after the evictions, and those outlast the hold.
	var evicted atomic.Bool
	fault := check.Func("fault", func(context.Context, check.Candidate) error {
		if evicted.Load() {
			return errors.New("it shows at last")
		}
		return nil
	})
	evictions := onceJoined(t, s.Namespace, func() {
		for end := time.Now().Add(hold); time.Now().Before(end); time.Sleep(time.Second) {
			for _, pod := range kube.LivePods(t, s.Namespace, isCanary) {
				assert.NoError(t, evictPod(t, pod))
			}
		}
		evicted.Store(true)
	})
	requireContains(t, s.Fail(first.saying("good 2").and(checked(fault), evictions).in(s.Namespace)), "it shows at last")
	require.Equal(t, before.Generation, deployment(t, s.Namespace).Generation)
	requireNothingLeftOver(t, s.Namespace)
}

func TestABudgetDoesNotCountTheCanary(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := plain.and(func(b *builder) { b.WithReplicas(2).WithPDBMinAvailable(1) })
	s.Up(first.in(s.Namespace))

	budget := func() policyv1.PodDisruptionBudget {
		return kube.List[policyv1.PodDisruptionBudget](t, s.Namespace, "poddisruptionbudgets")[0]
	}
	before := budget()

	drain := func() {
		stable := kube.LivePods(t, s.Namespace, isStable)
		assert.NoError(t, evictPod(t, stable[0]))
		err := evictPod(t, stable[1])
		assert.True(t, apierrors.IsTooManyRequests(err), "the drain took the last stable pod: %v", err)
	}
	// The update that adds the canary writes the budget and the Service only afterwards.
	s.Up(first.saying("good 2").and(half(3*time.Second), onceJoined(t, s.Namespace, func() {
		assert.True(t, reachesCanary(t, s.Namespace, "web"))
		drain()
	})).in(s.Namespace))
	require.Equal(t, labels.Set{"app": "web"}, selectorOf(t, s.Namespace))
	require.Equal(t, before.UID, budget().UID, "the budget was replaced")

	// From then on the budget itself leaves the canary out, so the Service needs no change.
	s.Up(first.saying("good 3").and(half(3*time.Second), onceJoined(t, s.Namespace, func() {
		assert.Equal(t, labels.Set{"app": "web"}, selectorOf(t, s.Namespace))
		drain()
	})).in(s.Namespace))
	requireNothingLeftOver(t, s.Namespace)
}

func autoscalerOf(t *testing.T, namespace string) *autoscalingv2.HorizontalPodAutoscaler {
	return kube.Get[autoscalingv2.HorizontalPodAutoscaler](t, namespace, "horizontalpodautoscalers", "web")
}

// scaleToTwo does what load would.
func scaleToTwo(t *testing.T, namespace string) {
	kube.Kubectl(t, "-n", namespace, "scale", "deployment", "web", "--replicas=2")
	kube.Eventually(t, "the autoscaler has two ready pods", func() bool {
		return autoscalerOf(t, namespace).Status.CurrentReplicas == 2 && deployment(t, namespace).Status.ReadyReplicas == 2
	})
}

func requireAsWritten(t *testing.T, namespace string) {
	t.Helper()
	require.Equal(t, labels.Set{"app": "web"}, selectorOf(t, namespace))
	require.EqualValues(t, 1, *autoscalerOf(t, namespace).Spec.MinReplicas)
	require.NotContains(t, kube.Kubectl(t, "-n", namespace, "get", "services,hpa", "-o", "yaml"), "servicedeploy/rolled-back")
}

func TestAnAutoscalerDoesNotMeasureTheCanary(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := release{message: "good 1"}.and(autoscaled, half(3*time.Second))
	s.Up(first.in(s.Namespace))
	scaleToTwo(t, s.Namespace)
	requireAnswer(t, s.Namespace, "/", "good 1")
	answers := watchAnswers(t, s)

	look := onceJoined(t, s.Namespace, func() {
		assert.True(t, reachesCanary(t, s.Namespace, "web"))
		// An autoscaler measures the pods that the scale subresource selects.
		measured := kube.Kubectl(t, "-n", s.Namespace, "get", "deployment", "web", "--subresource=scale", "-o", "jsonpath={.status.selector}")
		assert.Empty(t, len(kube.LivePods(t, s.Namespace, measured, isCanary)), "canary pods are measured")
		assert.EqualValues(t, 2, *autoscalerOf(t, s.Namespace).Spec.MinReplicas, "the pods that the canary relieves may be removed")
	})
	s.Up(first.saying("good 2").and(look).in(s.Namespace))
	require.Equal(t, []string{"good 1", "good 2"}, answers())
	requireAsWritten(t, s.Namespace)
	s.RequireSettled()
}

func TestWhatAKilledCanaryAmendedIsPutBack(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"autoscaled, guarded", "autoscaled"} {
		t.Run(next, func(t *testing.T) {
			t.Parallel()
			p := deploy(t, "autoscaled, guarded")
			scaleToTwo(t, p.Namespace)
			p.with("autoscaled, holding").KillWhen(func() bool { return len(joinedCanaries(t, p.Namespace)) > 0 })
			require.NotContains(t, selectorOf(t, p.Namespace), "app")
			p.with(next).Up(nil)
			requireAsWritten(t, p.Namespace)
			requireNothingLeftOver(t, p.Namespace)
		})
	}
}

func TestARefreshAfterAKillKeepsNoAmendment(t *testing.T) {
	t.Parallel()
	p := deploy(t, "autoscaled, guarded")
	scaleToTwo(t, p.Namespace)
	p.with("autoscaled, holding").KillWhen(func() bool { return len(joinedCanaries(t, p.Namespace)) > 0 })
	p.Refresh()
	p.with("autoscaled, guarded").Up(nil)
	requireAsWritten(t, p.Namespace)
	requireNothingLeftOver(t, p.Namespace)
}

func TestAServiceOfAnotherOwnerStillLeadsToTheCanary(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := plain.and(autoscaled, half(3*time.Second))
	s.Up(first.in(s.Namespace))
	kube.Apply(t, s.Namespace, `{apiVersion: v1, kind: Service, metadata: {name: own}, spec: {selector: {app: web}, ports: [{port: 3000}]}}`)
	before := kube.Get[corev1.Service](t, s.Namespace, "services", "own")

	look := onceJoined(t, s.Namespace, func() { assert.True(t, reachesCanary(t, s.Namespace, "own")) })
	requireContains(t, s.Up(first.saying("good 2").and(look).in(s.Namespace)), "for the autoscaler web, because the Service own needs")
	require.Equal(t, before, kube.Get[corev1.Service](t, s.Namespace, "services", "own"))
}
