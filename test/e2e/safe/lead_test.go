//go:build e2e

package safe_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// requireRollbackBesideAFailure releases r with a wrong answer. Another resource fails as soon as the Deployment has that.
func requireRollbackBesideAFailure(t *testing.T, s *stack.Stack, r release, opts ...pulumi.ResourceOption) {
	t.Helper()
	requireContains(t, s.Fail(func(ctx *pulumi.Context) error {
		hook, err := ctx.RegisterResourceHook("fails", func(*pulumi.ResourceHookArgs) error {
			kube.Eventually(t, "the Deployment is written", func() bool {
				return strings.Contains(deployment(t, s.Namespace).Spec.Template.String(), "wrong")
			})
			return errors.New("the database is out of room")
		}, nil)
		_, stashErr := pulumi.NewStash(ctx, "database", &pulumi.StashArgs{Input: pulumi.String("")},
			pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: []*pulumi.ResourceHook{hook}}))
		return errors.Join(err, stashErr, r.saying("wrong").in(s.Namespace, opts...)(ctx))
	}), "out of room", rolledBack)
	requireAnswer(t, s.Namespace, "/", "good 1")
}

func TestARollbackDoesNotWaitForOtherResources(t *testing.T) {
	t.Parallel()
	unguarded := release{message: "good 1"}.and(stopsAtOnce)
	guarded := unguarded.and(checked(answersWell), rollback)
	replicas := func(t *testing.T, s *stack.Stack) int { return int(*deployment(t, s.Namespace).Spec.Replicas) }

	t.Run("in the update that adds it and drops an autoscaler", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t)
		scaled := unguarded.and(func(b *builder) {
			b.WithResources(podbuilder.Resources{CPURequest: "1m"}).
				WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: 2, MaxReplicas: 3, CPUPercent: 80})
		})
		s.Up(scaled.in(s.Namespace))
		requireRollbackBesideAFailure(t, s, guarded)
		require.Equal(t, 2, replicas(t, s))
		autoscaler := kube.Get[autoscalingv2.HorizontalPodAutoscaler](t, s.Namespace, "horizontalpodautoscalers", "web")
		require.EqualValues(t, 3, autoscaler.Spec.MaxReplicas)

		// Pulumi has nothing to write for the revert.
		s.Up(scaled.in(s.Namespace))
		require.NotContains(t, deployment(t, s.Namespace).Annotations, "servicedeploy/rolled-back")
		s.Up(guarded.saying("good 2").in(s.Namespace))
		require.Equal(t, 1, replicas(t, s))
		s.RequireSettled()
	})

	t.Run("under IgnoreChanges, and with no pod that serves", func(t *testing.T) {
		t.Parallel()
		s, ignore := stack.New(t), pulumi.IgnoreChanges([]string{"spec.replicas"})
		s.Up(guarded.in(s.Namespace, ignore))
		s.Fail(unguarded.and(crashes, func(b *builder) { b.WithRollingUpdate(0, 1) }).in(s.Namespace, ignore))
		requireRollbackBesideAFailure(t, s, guarded, ignore)

		kube.Kubectl(t, "-n", s.Namespace, "scale", "deployment/web", "--replicas=2")
		s.Up(guarded.saying("good 2").in(s.Namespace, ignore))
		require.Equal(t, 2, replicas(t, s))
	})

	t.Run("under client-side apply", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t)
		s.Configure("kubernetes:enableServerSideApply", "false")
		s.Up(guarded.in(s.Namespace))
		requireRollbackBesideAFailure(t, s, guarded)

		kube.Kubectl(t, "-n", s.Namespace, "set", "env", "deployment/web", "BY_HAND=kept")
		s.Up(guarded.saying("good 2").in(s.Namespace))
		requireAnswer(t, s.Namespace, "/env/BY_HAND", "kept")
		s.RequireSettled()
	})
}
