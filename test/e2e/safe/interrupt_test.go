//go:build e2e

package safe_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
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

	// releases are what the test binary deploys when Pulumi runs it, by the stack's config.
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

// TestMain lets the test binary be a Pulumi program, for the tests that need it in a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv(pulumi.EnvMonitor) == "" {
		os.Exit(m.Run())
	}
	pulumi.Run(func(ctx *pulumi.Context) error {
		return releases[config.Require(ctx, "release")].in(config.Require(ctx, "namespace"))(ctx)
	})
}

type project struct {
	*stack.Stack
	t *testing.T
}

func deploy(t *testing.T, name string) project {
	self, err := os.Executable()
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "Pulumi.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, "name: safe\nruntime: {name: go, options: {binary: %q}}\n", self), 0o600))
	p := project{stack.New(t, stack.FromProject(file)), t}
	p.Configure("namespace", p.Namespace)
	p.up(name)
	return p
}

func (p project) up(name string) {
	p.t.Helper()
	p.Configure("release", name)
	p.Up(nil)
}

// stopWhen runs an update up to a moment, stops it, and returns its output.
func (p project) stopWhen(name string, moment func() bool, stop func(pid int)) string {
	p.t.Helper()
	p.Configure("release", name)
	up := exec.CommandContext(p.t.Context(), "pulumi", "up", "--yes", "--stack", p.Auto.Name())
	up.Dir, up.Env = p.Auto.Workspace().WorkDir(), os.Environ()
	for key, value := range p.Auto.Workspace().GetEnvVars() {
		up.Env = append(up.Env, key+"="+value)
	}
	var output strings.Builder
	up.Stdout, up.Stderr, up.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setsid: true}
	require.NoError(p.t, up.Start())
	kube.Eventually(p.t, "the update gets that far", moment)
	stop(up.Process.Pid)
	require.Error(p.t, up.Wait(), "%s", &output)
	return output.String()
}

// killWhen kills the session that the update leads, since Pulumi gives each plugin a process group of its own.
func (p project) killWhen(name string, moment func() bool) {
	p.t.Helper()
	p.stopWhen(name, moment, func(pid int) {
		require.NoError(p.t, exec.CommandContext(p.t.Context(), "pkill", "-KILL", "--session", fmt.Sprint(pid)).Run())
	})
	_, err := p.CLI("cancel", "--yes")
	require.NoError(p.t, err)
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
		output := p.stopWhen(name, p.hasPod(selector), func(pid int) { require.NoError(t, syscall.Kill(pid, syscall.SIGINT)) })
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
		p.killWhen(step.killed, p.hasPod(step.selector))
		require.True(t, kube.Exists(t, p.Namespace, "deployments", "web-canary"))
		p.up(step.next)
		requireNothingLeftOver(t, p.Namespace)
		requireAnswer(t, p.Namespace, "/", step.answer)
	}
	p.killWhen("holding", p.hasPod(joined))
	p.Destroy()
	requireNothingLeftOver(t, p.Namespace)
}

func TestNeitherAKillNorDriftRepairUndoesARollback(t *testing.T) {
	t.Parallel()
	p := deploy(t, "slow")
	p.killWhen("slow, broken", func() bool { return deployment(t, p.Namespace).Annotations["servicedeploy/rolled-back"] != "" })

	before := deployment(t, p.Namespace)
	report, err := repair(t, p.Auto)
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(report.Differences), "was rolled back")
	require.Equal(t, before.Generation, deployment(t, p.Namespace).Generation)
	requireAnswer(t, p.Namespace, "/", "good 1")

	requireContains(t, p.Fail(nil), "cannot reach the database", rolledBack)
	p.up("slow")
	p.RequireSettled()
}

func repair(t *testing.T, s auto.Stack) (drift.Report, error) { return drift.Repair(t.Context(), s) }
