//go:build e2e

package safe_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

var (
	plain    = release{message: "good 1"}.and(stopsAtOnce)
	holds    = canary(servicedeploy.Step{Percent: 50, Hold: 5 * time.Minute})
	slowWake = func(b *builder) { b.WithEnv("START_DELAY", pulumi.String("4")).WithRecreate() }

	// releases are what the test binary deploys when Pulumi runs it, by name.
	releases = map[string]release{
		"plain":        plain,
		"guarded":      plain.and(holds, rollback),
		"holding":      plain.saying("good 2").and(holds, rollback),
		"in a command": plain.saying("good 2").and(canary(), checked(check.Command("/bin/app", "idle"))),
		"fixed":        plain.saying("good 3").and(canary(), rollback),
		"slow":         plain.and(slowWake, rollback),
		"slow, broken": plain.and(slowWake, rollback, crashes),
	}
)

type input struct{ Release, Namespace string }

func TestMain(m *testing.M) {
	stack.Main(m, func(in input) pulumi.RunFunc { return releases[in.Release].in(in.Namespace) })
}

type project struct {
	*stack.Stack
	t *testing.T
}

func deploy(t *testing.T, name string) project {
	p := project{stack.New(t, stack.InOwnProcess()), t}
	p.with(name).Up(nil)
	return p
}

func (p project) with(name string) project {
	p.SetInput(input{name, p.Namespace})
	return p
}

func (p project) hasPod(selector string) func() bool {
	return func() bool { return len(kube.List[corev1.Pod](p.t, p.Namespace, "pods", selector)) > 0 }
}

const joined = "app=web,servicedeploy/canary"

func TestCtrlCRemovesTheCanary(t *testing.T) {
	t.Parallel()
	p := deploy(t, "guarded")
	before := deployment(t, p.Namespace)
	for name, selector := range map[string]string{"holding": joined, "in a command": "servicedeploy/check"} {
		output := p.with(name).InterruptWhen(p.hasPod(selector))
		require.Contains(t, output, "the canary was interrupted and removed")
		requireNothingLeftOver(t, p.Namespace)
	}
	require.Equal(t, before.Generation, deployment(t, p.Namespace).Generation)
}

func TestTheUpdateAfterAKillCleansUp(t *testing.T) {
	t.Parallel()
	p := deploy(t, "guarded")
	for _, step := range []struct{ killed, selector, next, answer string }{
		{"holding", joined, "guarded", "good 1"},
		{"holding", joined, "plain", "good 1"},
		{"in a command", "servicedeploy/check", "fixed", "good 3"},
	} {
		p.with(step.killed).KillWhen(p.hasPod(step.selector))
		require.True(t, kube.Exists(t, p.Namespace, "deployments", "web-canary"))
		p.with(step.next).Up(nil)
		requireNothingLeftOver(t, p.Namespace)
		requireAnswer(t, p.Namespace, "/", step.answer)
	}
	p.with("holding").KillWhen(p.hasPod(joined))
	p.Destroy()
	requireNothingLeftOver(t, p.Namespace)
}

func TestNeitherAKillNorDriftRepairUndoesARollback(t *testing.T) {
	t.Parallel()
	p := deploy(t, "slow")
	p.with("slow, broken").KillWhen(func() bool {
		live := deployment(t, p.Namespace)
		return live.Annotations["servicedeploy/rolled-back"] != "" && live.Spec.Template.Spec.Containers[0].Command == nil
	})

	before := deployment(t, p.Namespace)
	report, err := drift.Repair(t.Context(), p.Auto, drift.Options{})
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(report.Differences), "was rolled back")
	require.Equal(t, before.Generation, deployment(t, p.Namespace).Generation)
	requireAnswer(t, p.Namespace, "/", "good 1")

	requireContains(t, p.Fail(nil), "cannot reach the database", rolledBack)
	p.with("slow").Up(nil)
	p.RequireSettled()
}
