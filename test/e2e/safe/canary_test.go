//go:build e2e

package safe_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestABadCanaryNeverReachesUsers(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := release{message: "good 1", password: s.Secret("first-password")}.and(checked(answersWell),
		canary(servicedeploy.Step{Percent: 50, Hold: time.Second}))
	require.NotContains(t, s.Up(good.in(s.Namespace)).Text, " canary ", "a first deployment needs none")
	requireAnswer(t, s.Namespace, "/", "good 1")
	before, answers := deployment(t, s.Namespace), watchAnswers(t, s)

	leaky := good.saying("wrong").and(func(b *builder) {
		b.WithPort(4000).WithCommand("sh", "-c", `MESSAGE="wrong $PASSWORD" exec /bin/app`)
	})
	leaky.password = s.Secret("second-password")
	for want, bad := range map[string]release{
		"check GET / failed: expected a body with `good`, got status 200: wrong [secret]": leaky,
		"cannot reach the database": good.and(crashes),
		"ImageNotFound":             good.tagged("missing"),
	} {
		requireContains(t, s.Fail(bad.in(s.Namespace)), "A canary will try this release", "the canary failed, so the Deployment was not changed",
			want)
		require.Equal(t, before.Generation, deployment(t, s.Namespace).Generation)
	}
	require.Equal(t, []string{"good 1"}, answers())
	requireNothingLeftOver(t, s.Namespace)
}

func TestAGoodCanaryGetsItsShare(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	steps := canary(servicedeploy.Step{Percent: 10, Hold: 3 * time.Second}, servicedeploy.Step{Percent: 50, Hold: 3 * time.Second})
	first := release{message: "good 1"}.and(steps, func(b *builder) {
		b.WithResources(podbuilder.Resources{CPURequest: "5m"}).WithPDB().
			WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: 2, MaxReplicas: 4, CPUPercent: 80})
	})
	s.Up(first.in(s.Namespace))
	requireAnswer(t, s.Namespace, "/", "good 1")
	before, answers := deployment(t, s.Namespace), watchAnswers(t, s)

	// The check looks at the cluster while the canary runs. It cannot use require, since it is not on the test's goroutine.
	var joined []int
	servedEarly := false
	look := check.Func("look", func(ctx context.Context, candidate check.Candidate) error {
		joined = append(joined, len(joinedCanaries(t, s.Namespace)))
		for range 20 {
			servedEarly = servedEarly || kube.Call(t, s.Namespace, "web", "/") == "good 2"
		}
		assert.Equal(t, before.Generation, deployment(t, s.Namespace).Generation)
		assert.EqualValues(t, 2, kube.List[autoscalingv2.HorizontalPodAutoscaler](t, s.Namespace,
			"horizontalpodautoscalers")[0].Status.CurrentReplicas)
		assert.LessOrEqual(t, kube.List[policyv1.PodDisruptionBudget](t, s.Namespace, "poddisruptionbudgets")[0].Status.DisruptionsAllowed,
			int32(1))
		if !strings.HasPrefix(candidate.Pods[0], "web-canary-") {
			return errors.New("this is not the canary")
		}
		return nil
	})
	result := s.Up(first.saying("good 2").and(checked(look)).in(s.Namespace))
	requireContains(t, result, "1 of 3 pods, which is 33% (the step asks for 10%)", "2 of 4 pods, which is 50%", "The canary has passed")
	require.Equal(t, 0, joined[0], "it starts outside the Service")
	require.Subset(t, joined, []int{1, 2}, "the checks keep running")
	require.True(t, servedEarly, "the canary got no request")
	require.Equal(t, []string{"good 1", "good 2"}, answers())
	requireNothingLeftOver(t, s.Namespace)
	s.RequireSettled()
}

func TestACanaryThatFailsWhileItHoldsIsDrained(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := release{message: "good 1"}.and(stopsAtOnce, canary(servicedeploy.Step{Percent: 50, Hold: 5 * time.Minute}))
	s.Up(first.in(s.Namespace))
	requireAnswer(t, s.Namespace, "/", "good 1")
	before, answers := deployment(t, s.Namespace), watchAnswers(t, s)

	calls := 0
	tires := check.Func("tires", func(context.Context, check.Candidate) error {
		if calls++; calls > 2 {
			return fmt.Errorf("call %d", calls)
		}
		return nil
	})
	requireContains(t, s.Fail(first.saying("good 2").and(checked(tires)).in(s.Namespace)), "check tires failed", "call 3")
	requireNothingLeftOver(t, s.Namespace)
	require.Equal(t, []string{"good 1", "good 2"}, answers())

	requireContains(t, s.Fail(first.and(crashesOnceReady).in(s.Namespace)), "the canary failed", "Unstable")
	require.Equal(t, before.Generation, deployment(t, s.Namespace).Generation)
}

func TestWhatNeedsNoCanary(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	proxy := s.NewProxy()
	through := func(r release) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			provider, err := kubernetes.NewProvider(ctx, "counted",
				&kubernetes.ProviderArgs{Kubeconfig: pulumi.String(proxy.Kubeconfig), Context: pulumi.String("proxy")})
			if err != nil {
				return err
			}
			return r.in(s.Namespace, pulumi.Providers(provider))(ctx)
		}
	}
	good := release{message: "good 1"}.and(stopsAtOnce, canary(), checked(answersWell), rollback)
	requireContains(t, s.Fail(through(good.and(crashes))), "Nothing was rolled back: no release of this Deployment has passed yet")
	require.NotContains(t, s.Up(through(good)).Text, "The canary", "no pod serves, so the fix goes straight out")

	proxy.Take()
	requireContains(t, s.Preview(through(good.saying("good 2"))), "A canary will try this release")
	require.Equal(t, 1, proxy.Take().Total, "it only looks for rollbacks by hand")

	require.NotContains(t, s.Up(through(good.and(func(b *builder) { b.WithReplicas(2) }))).Text, " canary ")
	require.NotContains(t, s.Up(through(good.saying("good 3").and(func(b *builder) { b.Suspended(true) }))).Text, " canary ")
}

func TestAStuckReleaseThatHoldsTheQuotaDoesNotBlockItsFix(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Apply(t, s.Namespace, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: two}, spec: {hard: {pods: "2"}}}`)
	good := release{message: "good 1"}.and(stopsAtOnce)
	s.Up(good.in(s.Namespace))
	s.Fail(good.and(crashes).in(s.Namespace))
	requireContains(t, s.Up(good.saying("good 2").and(canary(), checked(answersWell)).in(s.Namespace)), "no room for a canary")
	requireAnswer(t, s.Namespace, "/", "good 2")
	requireNothingLeftOver(t, s.Namespace)
}

func TestASoakKeepsTheOldPodsUntilTheNewOnesHaveLasted(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := release{message: "good 1"}.and(stopsAtOnce)
	s.Up(first.in(s.Namespace))
	old := kube.LivePods(t, s.Namespace)[0]

	soak := func(d time.Duration) func(*builder) { return func(b *builder) { b.WithSoak(d) } }
	requireContains(t, s.Fail(first.and(soak(time.Minute), crashesOnceReady).in(s.Namespace)), "Unstable", "lost the queue")
	require.Nil(t, kube.Get[corev1.Pod](t, s.Namespace, "pods", old.Name).DeletionTimestamp)

	s.Up(first.saying("good 2").and(soak(8 * time.Second)).in(s.Namespace))
	pods := kube.LivePods(t, s.Namespace)
	require.Len(t, pods, 1)
	require.GreaterOrEqual(t, time.Since(pods[0].Status.ContainerStatuses[0].State.Running.StartedAt.Time), 8*time.Second)
}
