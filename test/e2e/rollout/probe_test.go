//go:build e2e

package rollout_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// recorded returns once an event says text. A busy kubelet's events lag behind the status.
func recorded(t *testing.T, namespace, text string) {
	t.Helper()
	kube.Eventually(t, "an event says "+text, func() bool {
		return slices.ContainsFunc(kube.List[corev1.Event](t, namespace, "events"),
			func(e corev1.Event) bool { return strings.Contains(e.Message, text) })
	})
}

func TestAProbeThatKillsIsTheHeadline(t *testing.T) {
	t.Parallel()
	const wrongPath = `{httpGet: {path: /health, port: 3000}, initialDelaySeconds: 2, periodSeconds: 1, failureThreshold: 3}`
	for name, c := range map[string]struct {
		probe  string
		opts   rollout.Options
		reason rollout.Reason
	}{
		"startup":  {probe: "startup", reason: rollout.ReasonCrashLoop},
		"liveness": {probe: "liveness", opts: rollout.Options{Settle: time.Minute}, reason: rollout.ReasonCrashLoop},
		// No single run lasts as long as the grace.
		"across restarts": {
			probe: "startup", opts: rollout.Options{ProbeGrace: 20 * time.Second, ToleratedRestarts: 100},
			reason: rollout.ReasonProbeFailing,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := deploy(t, kube.Namespace(t), `containers: [{`+app+`, `+c.probe+`Probe: `+wrongPath+`}]`)
			recorded(t, target.Namespace, "failed "+c.probe+" probe")
			// On a busy node, the probe can come before the program listens.
			assert.Regexp(t,
				"^the "+c.probe+" probe killed the container: GET /health on port 3000: .*(statuscode: 404|connection refused)$",
				requireReason(t, wait(t, target, c.opts), c.reason).Message)
		})
	}
}

// firstWarning interrupts the wait once it has warned.
func firstWarning(t *testing.T, target rollout.Target, opts rollout.Options) (warning string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts.Timeout, opts.OnWarning = cmp.Or(opts.Timeout, giveUp), func(line string) {
		warning = line
		cancel()
	}
	err := rollout.Wait(ctx, kube.Config(t), target, opts)
	assert.Contains(t, requireReason(t, err, rollout.ReasonCanceled).Message, "the wait was interrupted")
	t.Log(warning)
	return warning
}

func TestAFailingProbeIsWarnedOf(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {V: hunter2}}`)
	target := deploy(t, namespace, `containers: [{`+app+`, envFrom: [{secretRef: {name: db}}],
		readinessProbe: {exec: {command: [sh, -c, 'echo login $V refused; exit 1']}, periodSeconds: 2, timeoutSeconds: 10}}]`)
	recorded(t, namespace, "refused")
	assert.Contains(t, firstWarning(t, target, rollout.Options{}), "readiness probe: command sh: login [secret] refused")
}

func TestAReadinessGate(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	target := deploy(t, namespace, healthy+`, readinessGates: [{conditionType: example.com/lb}]`)
	waiting := start(func(opts rollout.Options) error { return wait(t, target, opts) })
	waiting.shows(t, "ReadinessGatesNotReady (example.com/lb)")
	set := func(status string) {
		kube.Kubectl(t, "-n", namespace, "patch", "pod", kube.List[corev1.Pod](t, namespace, "pods")[0].Name, "--subresource=status",
			"--patch", `{"status": {"conditions": [{"type": "example.com/lb", "status": "`+status+`", "message": "no targets"}]}}`)
	}

	set("False")
	report := requireReason(t, wait(t, target, rollout.Options{ProbeGrace: time.Second}), rollout.ReasonReadinessGate)
	assert.Equal(t, "the readiness gate example.com/lb is False: no targets", report.Message)
	assert.Contains(t, report.Command, "describe pod/")
	set("True")
	require.NoError(t, <-waiting.done)
}
