//go:build e2e

package safe_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestASecondUpdateTriesTheCanaryAgainForEveryServiceThatFailed(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	both := func(with ...func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			guarded := release{message: "good"}.and(stopsAtOnce, canary(), rollback).and(with...)
			slow := guarded.and(func(b *builder) { b.WithEnv("START_DELAY", pulumi.String("2")) })
			slow.name = "slow"
			return errors.Join(guarded.in(s.Namespace)(ctx), slow.in(s.Namespace)(ctx))
		}
	}
	s.Up(both())
	require.Equal(t, 2, strings.Count(s.Fail(both(crashesOutsideTheCanary)).Text, rolledBack))

	generations := func() string {
		return kube.Kubectl(t, "-n", s.Namespace, "get", "deployments", "web", "slow", "-o", "jsonpath={..generation}")
	}
	before := generations()
	refuses := check.Func("refuses", func(context.Context, check.Candidate) error { return errors.New("no") })
	require.Contains(t, s.Fail(both(crashesOutsideTheCanary, checked(refuses)), optup.ContinueOnError()).Text, "the canary failed")
	require.Equal(t, before, generations())
}

func crashesOutsideTheCanary(b *builder) {
	b.WithCommand("sh", "-c", `case $POD_NAME in *-canary-*) exec /bin/app; esac; echo not a canary; exit 3`)
}

func TestACanaryServesUntilTheRollbackHas(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := release{message: "good 1"}.and(rollback, canary(servicedeploy.Step{Percent: 50}), func(b *builder) { b.WithRollingUpdate(0, 1) })
	s.Up(good.in(s.Namespace))
	answers := watchAnswers(t, s)
	requireContains(t, s.Fail(good.saying("good 2").and(crashesOutsideTheCanary).in(s.Namespace)), "not a canary", rolledBack)
	require.Equal(t, []string{"good 1", "good 2"}, answers())
	requireNothingLeftOver(t, s.Namespace)
}

func TestOnlyAReleaseThatRanIsGoneBackTo(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := release{message: "good 1"}.and(stopsAtOnce, rollback, func(b *builder) {
		b.EditDeployment(func(d *appsv1.Deployment) { d.Spec.RevisionHistoryLimit = new(int32(0)) })
	})
	s.Up(good.in(s.Namespace))
	// That prunes the revision which passed.
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "restart", "deployment/web")
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "status", "deployment/web")
	s.Up(good.saying("never ran").and(crashes, func(b *builder) { b.Suspended(true) }).in(s.Namespace))
	requireContains(t, s.Fail(good.saying("broken").and(crashes).in(s.Namespace)), rolledBack)
	requireAnswer(t, s.Namespace, "/", "good 1")
}

func TestAFailedReleaseLeavesCallersAndAccessAsTheyWere(t *testing.T) {
	t.Parallel()
	for name, guard := range map[string]func(*builder){"canary": canary(), "rollback": rollback} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t)
			nodePort := 31870 + len(name)
			may := func(resource string) func(*builder) {
				return func(b *builder) {
					rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{"get"}}
					b.WithIdentity(servicedeploy.Identity{Rules: []rbacv1.PolicyRule{rule}}).AllowFrom(resource).WithNodePort(nodePort).
						WithIngress(servicedeploy.Ingress{Hosts: pulumi.ToStringArray([]string{resource + "." + s.Namespace + ".example"})})
				}
			}
			live := func() string {
				return kube.Kubectl(t, "-n", s.Namespace, "get", "role,networkpolicy,ingress,service", "-o", "jsonpath={..rules}{..spec}")
			}
			good := release{message: "good 1"}.and(checked(answersWell), guard)
			s.Up(good.and(may("pods")).in(s.Namespace))
			before, answers := live(), watchAnswers(t, s)

			next := good.and(may("secrets"), func(b *builder) { b.WithPortName("grpc") })
			for range 2 {
				s.Fail(next.saying("wrong").in(s.Namespace))
				require.Equal(t, before, live())
			}
			s.Up(next.saying("good 2").in(s.Namespace))
			require.NotContains(t, live(), "pods")
			require.Contains(t, answers(), "good 1")
			s.RequireSettled()
		})
	}
}

func TestARollbackEndsWithinTheTimeout(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	needed := release{name: "needed"}.and(stopsAtOnce)
	good := release{message: "good 1"}.and(stopsAtOnce, rollback, func(b *builder) {
		b.WithRecreate().WithEnv("NEEDS_URL", pulumi.String("http://needed:3000/healthz"))
	})
	with := func(r release) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			return errors.Join(needed.in(s.Namespace)(ctx), r.in(s.Namespace)(ctx))
		}
	}
	s.Up(with(good))
	// The old pod is ready when the update begins, and its successor never will be.
	breaks := check.Func("breaks", func(context.Context, check.Candidate) error {
		kube.Kubectl(t, "-n", s.Namespace, "delete", "service", "needed")
		return errors.New("no")
	})
	result := s.Fail(with(good.saying("good 2").and(checked(breaks), func(b *builder) { b.WithTimeout(25 * time.Second) })))
	require.Regexp(t, `(?s)The rollback failed too.*25s`, result.Text)
}

func TestARollbackGivesAVolumeOneWriter(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	dir := kube.Volume(t, s.Namespace)
	base := release{message: "good 1"}.and(stopsAtOnce, checked(answersWell), rollback)
	s.Up(base.and(func(b *builder) {
		b.WithCommand(kube.OneWriter...).WithStorage(servicedeploy.Storage{Size: "1Gi", Class: s.Namespace, MountPath: "/data"})
	}).in(s.Namespace))
	requireContains(t, s.Fail(base.saying("wrong").and(func(b *builder) { b.WithReplicas(2) }).in(s.Namespace)), rolledBack)
	require.EqualValues(t, 1, *deployment(t, s.Namespace).Spec.Replicas)
	kube.RequireOneWriter(t, dir)
}

func TestAMovedTagIsNeitherRolledBackToNorRolledOut(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.MoveTag(t, s.Namespace, "1")
	good := release{message: "good 1", tag: s.Namespace}.and(stopsAtOnce, rollback, checked(check.HTTP("/env/LAB_IMAGE").Contains("app:1")))
	s.Up(good.in(s.Namespace))
	kube.MoveTag(t, s.Namespace, "2")
	requireContains(t, s.Fail(good.saying("good 2").in(s.Namespace)), rolledBack)
	requireAnswer(t, s.Namespace, "/env/LAB_IMAGE", "app:1")

	kube.MoveTag(t, s.Namespace, "1")
	moves := check.Func("moves", func(context.Context, check.Candidate) error { kube.MoveTag(t, s.Namespace, "2"); return nil })
	requireContains(t, s.Fail(good.saying("good 3").and(canary(), checked(moves)).in(s.Namespace)), "has moved since the canary started")
	requireAnswer(t, s.Namespace, "/", "good 1")
}

func TestAChangedCheckRuns(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	password := s.Secret("in-a-check")
	with := func(file, code string) pulumi.RunFunc {
		return release{message: "good 1"}.and(stopsAtOnce, checked(
			check.HTTP("/file?path="+file), check.Command("sh", "-c", "exit "+code, password),
		)).in(s.Namespace)
	}
	s.Up(with("/etc/hosts", "0"))
	require.Empty(t, s.Up(nil).Changes)
	requireContains(t, s.Fail(with("/nothing", "0")), "check GET /file failed")
	requireContains(t, s.Fail(with("/etc/hosts", "1")), "check command sh failed")
}

func TestNoServiceLeadsToACanaryWithoutSteps(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := release{message: "good 1"}.and(stopsAtOnce, canary())
	s.Up(good.in(s.Namespace))
	kube.Apply(t, s.Namespace, `{apiVersion: v1, kind: Service, metadata: {name: own},
		spec: {selector: {app.kubernetes.io/name: web}, ports: [{port: 3000}]}}`)
	kube.Call(t, s.Namespace, "own", "/")
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "own"))
	s.Fail(good.saying("wrong").and(checked(answersWell.Attempts(4))).in(s.Namespace))
	require.Equal(t, []string{"good 1"}, slices.Collect(maps.Keys(stop().Answers)))
}

func TestPodsThatNeedANewServiceGetIt(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := release{message: "good 1"}.and(stopsAtOnce, rollback)
	s.Up(good.in(s.Namespace))
	s.Up(good.and(func(b *builder) {
		b.WithExtraService("peers", nil).WithEnv("NEEDS_URL", pulumi.String("http://web-peers:3000/"))
	}).in(s.Namespace))
	s.RequireSettled()
}

func TestAServiceThatWakesIsChecked(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := release{message: "good 1"}.and(stopsAtOnce, checked(answersWell), rollback, func(b *builder) { b.WithExternalScaling() })
	s.Up(good.in(s.Namespace))
	s.Up(good.and(func(b *builder) { b.Suspended(true) }).in(s.Namespace))
	requireContains(t, s.Fail(good.saying("wrong").in(s.Namespace)), "check GET / failed", rolledBack)
}
