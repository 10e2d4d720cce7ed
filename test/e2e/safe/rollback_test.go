//go:build e2e

package safe_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const rolledBack = "Rolled back to the last release that passed"

func variables(t *testing.T, namespace string) (names []string) {
	for _, variable := range deployment(t, namespace).Spec.Template.Spec.Containers[0].Env {
		names = append(names, variable.Name)
	}
	return names
}

func TestARollbackBringsBackThePodsWithTheirSecret(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	unguarded := release{message: "good 1", password: s.Secret("first-password")}.and(stopsAtOnce)
	s.Up(unguarded.and(func(b *builder) { b.WithEnv("ONLY_OLD", pulumi.String("1")) }).in(s.Namespace))

	// The rollback comes with the bad release. That also moves the port, and scales up.
	good := unguarded.and(checked(answersWell), rollback)
	good.password = s.Secret("second-password")
	moved := good.and(func(b *builder) { b.WithPort(4000).WithReplicas(2) })
	bad := moved.saying("wrong").and(func(b *builder) { b.WithEnv("ONLY_BAD", pulumi.String("1")) })
	requireRolledBack := func(result stack.Result, err error) {
		t.Helper()
		require.Error(t, err)
		requireContains(t, result, "check GET / failed", rolledBack)
		require.Contains(t, kube.URL(t, s.Namespace, "web"), ":3000")
		requireAnswer(t, s.Namespace, "/env/PASSWORD", "first-password")
		require.NotContains(t, variables(t, s.Namespace), "ONLY_BAD")
		require.EqualValues(t, 1, *deployment(t, s.Namespace).Spec.Replicas)
	}
	requireRolledBack(s.TryUp(bad.in(s.Namespace)))
	requireRolledBack(s.UpWithPlan(nil))
	s.Refresh()
	requireRolledBack(s.TryUp(nil, optup.ContinueOnError()))

	s.Up(moved.saying("good 2").in(s.Namespace))
	requireAnswer(t, s.Namespace, "/env/PASSWORD", "second-password")
	require.ElementsMatch(t, []string{"MESSAGE", "PASSWORD", "POD_NAME", "PORT"}, variables(t, s.Namespace))
	service := kube.Get[corev1.Service](t, s.Namespace, "services", "web")
	require.Len(t, service.Spec.Ports, 1)
	require.EqualValues(t, 4000, service.Spec.Ports[0].Port)
	require.NotContains(t, service.Annotations, "servicedeploy/rolled-back")
	require.NotContains(t, deployment(t, s.Namespace).Annotations, "servicedeploy/rolled-back")
	require.Len(t, kube.Versions(t, s.Namespace, "secrets"), 2, "the last good revision keeps its Secret")
	s.RequireSettled()
}

func TestARollbackRestoresATargetPortAndARevertEndsIt(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// The Service goes by number where an edit has renamed the port.
	first := release{message: "good 1"}.and(stopsAtOnce, func(b *builder) {
		b.WithServicePort(80).EditContainer(func(c *corev1.Container) { c.Ports[0].Name = "web" })
	})
	s.Up(first.and(rollback).in(s.Namespace))
	bad := first.and(rollback, crashes, func(b *builder) { b.WithPort(4000) })
	requireContains(t, s.Fail(bad.in(s.Namespace)), "cannot reach the database", rolledBack)
	requireAnswer(t, s.Namespace, "/", "good 1")

	web := "urn:pulumi:test::e2e::servicedeploy:index:ServiceDeployment$kubernetes:apps/v1:Deployment::web"
	requireContains(t, s.Fail(nil, optup.Target([]string{web})), "cannot reach the database", rolledBack)
	requireContains(t, s.Fail(nil), rolledBack)

	pod := kube.LivePods(t, s.Namespace)[0]
	s.Up(first.in(s.Namespace))
	require.Nil(t, kube.Get[corev1.Pod](t, s.Namespace, "pods", pod.Name).DeletionTimestamp, "the revert rolled the pods")
	require.False(t, kube.Exists(t, s.Namespace, "configmaps", "web-release"))
	s.RequireSettled()
}

func TestAServiceWithAVolumeSurvivesABadRelease(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Volume(t, s.Namespace)
	good := release{message: "good 1"}.and(stopsAtOnce, rollback, func(b *builder) {
		b.WithStorage(servicedeploy.Storage{Size: "1Gi", Class: s.Namespace, MountPath: "/data"})
	})
	s.Up(good.in(s.Namespace))
	kube.Put(t, s.Namespace, "web", "/file?path=/data/kept", "data")

	answers := watchAnswers(t, s)
	requireContains(t, s.Fail(good.tagged("mistyped").in(s.Namespace)), "cannot be pulled, so the Deployment was not changed", "ImageNotFound")
	require.Equal(t, []string{"good 1"}, answers())

	requireContains(t, s.Fail(good.tagged("2").and(crashes).in(s.Namespace)), "cannot reach the database", rolledBack)
	requireAnswer(t, s.Namespace, "/env/LAB_IMAGE", "app:1")
	require.NotContains(t, s.Up(good.tagged("2").in(s.Namespace)).Text, "Could not pull")
	requireAnswer(t, s.Namespace, "/env/LAB_IMAGE", "app:2")
	requireAnswer(t, s.Namespace, "/file?path=/data/kept", "data")
	requireNothingLeftOver(t, s.Namespace)
}

func TestAFailingProbeIsRolledBackLongBeforeTheTimeout(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := release{message: "good 1"}.and(stopsAtOnce, rollback, func(b *builder) { b.WithTimeout(9 * time.Minute) })
	s.Up(good.in(s.Namespace))
	result := s.Fail(good.and(func(b *builder) {
		b.WithEnv("UNHEALTHY", pulumi.String("1")).
			WithStartupProbe(podbuilder.HTTP("/healthz").WithDelay(0).WithPeriod(time.Second).WithFailures(30))
	}).in(s.Namespace))
	requireContains(t, result, "web: ProbeFailing", rolledBack)
}

func TestEveryServiceThatWasWrittenIsRolledBack(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	names := []string{"a", "b", "c"}
	all := func(message string, port int) pulumi.RunFunc {
		return func(ctx *pulumi.Context) (err error) {
			for _, name := range names {
				r := release{name: name, message: message}.and(stopsAtOnce, checked(answersWell), rollback, func(b *builder) { b.WithPort(port) })
				err = errors.Join(err, r.in(s.Namespace)(ctx))
			}
			return err
		}
	}
	requireAll := func(message, port string) {
		t.Helper()
		for _, name := range names {
			require.True(t, strings.HasSuffix(kube.URL(t, s.Namespace, name), port), name)
			kube.Eventually(t, name+" answers "+message, func() bool { return kube.Call(t, s.Namespace, name, "/") == message })
		}
	}
	s.Up(all("good 1", 3000))
	// With two workers, at least one service has not been written when the first fails.
	requireContains(t, s.Fail(all("wrong", 4000), optup.Parallel(2)), rolledBack)
	requireAll("good 1", ":3000")
	require.NotContains(t, s.Fail(nil).Text, "Superseded")
	requireAll("good 1", ":3000")
	s.Up(all("good 2", 4000))
	requireAll("good 2", ":4000")
	require.NotContains(t, kube.Kubectl(t, "-n", s.Namespace, "get", "deployments,services", "-o", "yaml"), "rolled-back")
}
