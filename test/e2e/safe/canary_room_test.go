//go:build e2e

package safe_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

var mostRequests = canary(servicedeploy.Step{Percent: 80, Hold: 3 * time.Second})

func noSurge(b *builder) { b.WithRollingUpdate(0, 1) }

// givesUpSoon shortens the wait for room.
func givesUpSoon(b *builder) {
	b.WithRolloutOptions(rollout.Options{Grace: 5 * time.Second, UnschedulableGrace: 5 * time.Second})
}

func limitPods(t *testing.T, namespace string, pods int) {
	kube.Apply(t, namespace, fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: "%d"}}}`, pods))
	kube.Eventually(t, "the quota is in force", func() bool {
		return kube.Get[corev1.ResourceQuota](t, namespace, "resourcequotas", "pods").Status.Hard.Pods().Value() == int64(pods)
	})
}

func TestACanaryLeavesTheSpareQuotaToTheRollout(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		steps func(*builder)
		says  string
	}{
		"it fits":          {half(time.Second), "1 of 2 pods"},
		"it asks for more": {mostRequests, "room for only 1 of the canary's 4 pods"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t)
			limitPods(t, s.Namespace, 2)
			first := release{message: "good 1"}.and(row.steps, rollback, func(b *builder) { b.WithDrainDelay(3 * time.Second) })
			s.Up(first.in(s.Namespace))
			requireContains(t, s.Up(first.saying("good 2").in(s.Namespace)), row.says, "The canary has passed")
			requireAnswer(t, s.Namespace, "/", "good 2")
			requireNothingLeftOver(t, s.Namespace)
		})
	}
}

func TestACanaryRunsBesideAPodOnEveryNode(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// All nodes have the same system, so one pod fills them all.
	term := corev1.PodAffinityTerm{
		TopologyKey: corev1.LabelOSStable, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}
	first := plain.and(noSurge, half(time.Second), checked(answersWell), func(b *builder) {
		b.WithTimeout(time.Minute).EditPod(func(pod *corev1.PodSpec) {
			pod.Affinity = &corev1.Affinity{
				PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}},
			}
		})
	})
	s.Up(first.in(s.Namespace))
	requireContains(t, s.Up(first.saying("good 2").in(s.Namespace)), "1 of 2 pods", "The canary has passed")
	requireContains(t, s.Fail(first.saying("wrong").in(s.Namespace)), "the canary failed", "check GET / failed")
	requireAnswer(t, s.Namespace, "/", "good 2")
}

func TestACanaryKeepsToTheSurge(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := plain.and(noSurge, mostRequests)
	s.Up(first.in(s.Namespace))
	look := onceJoined(t, s.Namespace, func() { assert.Equal(t, 1, len(kube.LivePods(t, s.Namespace, isCanary))) })
	requireContains(t, s.Up(first.saying("good 2").and(look).in(s.Namespace)), "1 of 2 pods, which is 50% (the step asks for 80%)")
}

func TestWithNoRoomForACanary(t *testing.T) {
	t.Parallel()
	const warning = "rolls out without a canary, and its checks follow the rollout, because there is no room"
	full := func(t *testing.T, r release) *stack.Stack {
		t.Parallel()
		s := stack.New(t)
		limitPods(t, s.Namespace, 1)
		s.Up(r.in(s.Namespace))
		return s
	}
	first := plain.and(half(time.Second), checked(answersWell), rollback)
	t.Run("a rollout that makes its own room goes on", func(t *testing.T) {
		s := full(t, first.and(noSurge))
		requireContains(t, s.Up(first.and(noSurge).saying("good 2").in(s.Namespace)), warning)
		requireAnswer(t, s.Namespace, "/", "good 2")
	})
	t.Run("its checks still judge it", func(t *testing.T) {
		s := full(t, first.and(noSurge))
		requireContains(t, s.Fail(first.and(noSurge).saying("wrong").in(s.Namespace)), warning, "check GET / failed", rolledBack)
		requireAnswer(t, s.Namespace, "/", "good 1")
	})
	t.Run("a rollout that needs the same room is not begun", func(t *testing.T) {
		s := full(t, first)
		before := deployment(t, s.Namespace)
		result := s.Fail(first.saying("good 2").and(givesUpSoon).in(s.Namespace))
		requireContains(t, result, "InfrastructureError: there is no room for a canary", "exceeded quota", "Make room for one more pod")
		require.NotContains(t, result.Text, "the canary failed")
		require.Equal(t, before.Generation, deployment(t, s.Namespace).Generation)
		requireNothingLeftOver(t, s.Namespace)
	})
}
