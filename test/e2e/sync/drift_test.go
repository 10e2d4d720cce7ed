//go:build e2e

package sync

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/suspend"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// summary gives each difference as "name kind", with " held" if it is.
func summary(differences []drift.Difference) []string {
	var lines []string
	for _, d := range differences {
		line := d.URN[strings.LastIndex(d.URN, "::")+2:] + " " + string(d.Kind)
		if d.Held != "" {
			line += " held"
		}
		lines = append(lines, line)
	}
	return lines
}

func (p project) repair() drift.Report {
	p.t.Helper()
	var output strings.Builder
	report, err := drift.Repair(p.t.Context(), p.Stack, drift.Options{Output: &output})
	require.NoError(p.t, err, output.String())
	p.t.Log(report.Err())
	p.harness.RequireNoLeak(output.String() + fmt.Sprint(report, report.Err()))
	return report
}

func (p project) suspend(name string) {
	p.t.Helper()
	client, err := suspend.NewClient(kube.Config(p.t))
	require.NoError(p.t, err)
	_, err = client.Suspend(p.t.Context(), suspend.Workload{Kind: "Deployment", Namespace: p.namespace, Name: name}, suspend.Options{})
	require.NoError(p.t, err)
}

func TestObserveNamesTheFieldAndApplyRestoresIt(t *testing.T) {
	t.Parallel()
	p := deploy(t, "api scaled asleep")
	p.suspend("asleep")
	p.kubectl("scale", "deployment/scaled", "--replicas=2")
	p.kubectl("set", "env", "deployment/api", "deployment/scaled", "MESSAGE=tampered")
	path, _ := p.env("api", "MESSAGE")
	state, uid := p.state(), p.deployment("api").UID

	store, err := syncer.ConfigMapStore(kube.Client(t), p.namespace)
	require.NoError(t, err)
	loop, err := syncer.New(store, drift.Func(p.Stack, drift.Options{}), syncer.Options{})
	require.NoError(t, err)
	require.NoError(t, loop.Set("prod", syncer.Spec{Enabled: true, Period: time.Hour}))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- loop.Run(ctx) }()
	defer func() {
		stop()
		assert.NoError(t, <-done)
	}()

	var status syncer.Status
	kube.Eventually(t, "the stack is checked", func() bool {
		status, err = store.Load(ctx, "prod")
		require.NoError(t, err)
		return !status.LastSync.IsZero()
	})
	require.Equal(t, syncer.ReasonOutOfSync, status.Reason, status.Message)
	require.Contains(t, status.Message, "Deployment api changed: "+path+".value")
	for _, absent := range []string{"replicas", "asleep", "tampered", password} {
		require.NotContains(t, status.Message, absent)
	}
	require.Equal(t, "tampered", p.message("api"))
	require.True(t, state == p.state(), "observing changed the state")

	require.NoError(t, loop.Set("prod", syncer.Spec{Enabled: true, Period: time.Hour, Policy: syncer.Apply}))
	record := rollout.Condition{
		APIVersion: "v1", Kind: "ConfigMap", Namespace: p.namespace, Name: "servicedeploy-sync-prod", Type: syncer.ConditionType,
	}
	require.NoError(t, rollout.WaitForCondition(ctx, kube.Config(t), record, rollout.Options{Timeout: 3 * time.Minute}))
	require.Equal(t, "hello", p.message("api"))
	require.Equal(t, "hello", p.message("scaled"))
	require.Equal(t, uid, p.deployment("api").UID)
	require.EqualValues(t, 2, *p.deployment("scaled").Spec.Replicas)
	require.EqualValues(t, 0, *p.deployment("asleep").Spec.Replicas)
	// The repair has also passed the gates, or their markers would change here.
	_, err = p.Preview(ctx, optpreview.ExpectNoChanges())
	require.NoError(t, err)
}

func TestApplyHoldsWhatWouldSurprise(t *testing.T) {
	t.Parallel()
	p := deploy(t, "api asleep next")
	p.suspend("asleep")
	p.kubectl("set", "env", "deployment/asleep", "MESSAGE=tampered")
	p.kubectl("set", "env", "deployment/next", "DEBUG=1")
	require.NoError(t, p.SetAllConfig(t.Context(), auto.ConfigMap{"next": {Value: " again"}}))
	p.kubectl("delete", "secrets", "--all")
	p.kubectl("delete", "service/api")

	report := p.repair()
	require.ElementsMatch(t, []string{"db missing", "owner-of-db missing", "api changed", "api missing"}, summary(report.Repaired))
	require.ElementsMatch(t, []string{"asleep changed held", "next undeployed held", "next added held"}, summary(report.Differences))

	require.EqualValues(t, 0, *p.deployment("asleep").Spec.Replicas)
	require.Equal(t, "hello", p.message("next"), "a change to the program is not deployed")
	require.Equal(t, password, string(kube.List[corev1.Secret](t, p.namespace, "secrets")[0].Data["password"]))
	require.Equal(t, "hello", kube.Call(t, p.namespace, "api", "/"))
}

func TestApplyTakesBackWhatKubectlEdited(t *testing.T) {
	t.Parallel()
	p := deploy(t, "api plain")
	p.kubectl("set", "env", "deployment/api", "MESSAGE=tampered", "DEBUG=1")
	p.kubectl("set", "image", "deployment/plain", "app=localhost:5000/app:absent")
	p.kubectl("scale", "deployment/plain", "--replicas=0")

	report := p.repair()
	require.Empty(t, report.Differences)
	require.ElementsMatch(t, []string{"api changed", "api added", "plain changed"}, summary(report.Repaired))
	require.NotContains(t, p.deployment("api").Spec.Template.String(), "DEBUG")
	plain := p.deployment("plain").Spec
	require.EqualValues(t, 1, *plain.Replicas)
	require.Equal(t, "localhost:5000/app:1", plain.Template.Spec.Containers[0].Image)
	_, err := p.Preview(t.Context(), optpreview.ExpectNoChanges())
	require.NoError(t, err, "the forcing must not stay in the provider's state")
}

// Recreated objects look as those of another cluster do.
func TestApplyHoldsWhenNoObjectIsTheOneDeployed(t *testing.T) {
	t.Parallel()
	p := deploy(t, "plain")
	p.kubectl("delete", "deployment/plain")
	p.kubectl("create", "deployment", "plain", "--image=localhost:5000/app:absent", "--replicas=0")

	report := p.repair()
	require.Empty(t, report.Repaired)
	require.ErrorContains(t, report.Err(), "wrong cluster")
	require.EqualValues(t, 0, *p.deployment("plain").Spec.Replicas)
}

// cancelOn ends a context when Pulumi prints a text.
type cancelOn struct {
	text   string
	cancel context.CancelFunc
}

func (c cancelOn) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.text) {
		c.cancel()
	}
	return len(p), nil
}

func TestCanceledRepairFinishesItsUpdate(t *testing.T) {
	t.Parallel()
	p := deploy(t, "api")
	p.kubectl("set", "env", "deployment/api", "MESSAGE=tampered")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := drift.Repair(ctx, p.Stack, drift.Options{Output: cancelOn{"Updating (", cancel}})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, "hello", p.message("api"))

	report, err := drift.Check(t.Context(), p.Stack, drift.Options{})
	require.NoError(t, err, "the stack must not be left locked")
	require.Empty(t, report.Differences)
}

func TestSwappedSecretIsReplacedAndNeverShown(t *testing.T) {
	t.Parallel()
	p := deploy(t, "api")
	swapped := kube.Versions(t, p.namespace, "secrets")[0]
	p.kubectl("delete", "secret", swapped)
	p.kubectl("create", "secret", "generic", swapped, "--from-literal=password="+p.harness.Secret("swapped-value"))

	report := p.repair()
	require.Empty(t, report.Differences)
	require.ElementsMatch(t, []string{"db changed", "owner-of-db changed", "api changed"}, summary(report.Repaired))
	secrets := kube.List[corev1.Secret](t, p.namespace, "secrets", "servicedeploy/version")
	require.Len(t, secrets, 1)
	require.Equal(t, password, string(secrets[0].Data["password"]))
	require.Contains(t, p.deployment("api").Spec.Template.String(), secrets[0].Name)
}

func TestCommandExitCodes(t *testing.T) {
	t.Parallel()
	p := deploy(t, "api")
	command := buildCommand(t)
	expect := func(code int, text, policy string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), command, "drift", "--cwd", p.dir, "--stack", p.Name(), "--policy", policy)
		for key, value := range p.Workspace().GetEnvVars() {
			cmd.Env = append(cmd.Environ(), key+"="+value)
		}
		output, err := cmd.CombinedOutput()
		p.harness.RequireNoLeak(string(output))
		require.Equal(t, code, cmd.ProcessState.ExitCode(), "%v\n%s", err, output)
		require.Contains(t, string(output), text)
	}

	p.kubectl("scale", "deployment/api", "--replicas=0")
	expect(2, "drift: kubernetes:apps/v1:Deployment api changed: spec.replicas", "observe")
	unlock := p.lock()
	expect(3, "locked", "observe")
	expect(3, "locked", "apply")
	unlock()
	expect(0, "repaired: kubernetes:apps/v1:Deployment api changed: spec.replicas", "apply")
	require.EqualValues(t, 1, p.deployment("api").Status.AvailableReplicas)

	// A refresh hides drift from the state, and must not hide it from the check.
	p.kubectl("scale", "deployment/api", "--replicas=0")
	p.harness.Refresh()
	expect(2, "api undeployed: spec.replicas", "apply")
}

func TestSyncStatusCausesNoPulumiDiff(t *testing.T) {
	t.Parallel()
	p := deploy(t, "api")
	before := p.deployment("api")
	objects := syncer.Objects{Resource: deployments, Namespace: p.namespace}
	startLoop(t, loopSettings{Objects: objects})
	synchronized := rollout.Condition{
		APIVersion: "apps/v1", Kind: "Deployment", Namespace: p.namespace, Name: "api", Type: syncer.ConditionType,
	}
	require.NoError(t, rollout.WaitForCondition(t.Context(), kube.Config(t), synchronized, rollout.Options{}))

	require.Equal(t, before.Generation, p.deployment("api").Generation)
	_, err := p.Preview(t.Context(), optpreview.Refresh(), optpreview.ExpectNoChanges())
	require.NoError(t, err)
}

func TestAMutatedDeploymentIsNotDrift(t *testing.T) {
	t.Parallel()
	p := deploy(t, " ")
	kube.RewriteImages(t, p.namespace, "localhost:5000/app:2")
	p.harness.Configure("services", "api")
	p.harness.Up(nil)
	require.Equal(t, "localhost:5000/app:2", p.deployment("api").Spec.Template.Spec.Containers[0].Image)
	require.Equal(t, drift.Report{}, p.repair())

	p.kubectl("set", "env", "deployment/api", "MESSAGE=tampered")
	require.Equal(t, []string{"api changed"}, summary(p.repair().Repaired))
	require.Equal(t, "hello", p.message("api"))
}
