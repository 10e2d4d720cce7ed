//go:build e2e

package rollout_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func TestFailures(t *testing.T) {
	t.Parallel()
	short := rollout.Options{Grace: time.Second}
	for name, c := range map[string]struct {
		before, pod, spec string
		opts              rollout.Options
		reason            rollout.Reason
		container         string
		says              []string
		// once is what the status line must have shown before the spec is set and the grace starts.
		once string
	}{
		"crash loop": {
			pod: crashes, reason: rollout.ReasonCrashLoop, container: "app",
			says: []string{"exit code 3", "| no database", "logs web-"},
		},
		"exit after a second without a probe": {
			pod:    `containers: [{` + app + `, command: [app, exit, "0", 1s]}]`,
			reason: rollout.ReasonCrashLoop, container: "app", says: []string{"exit code 0"},
		},
		"a long line before the last": {
			pod: `containers: [{` + shell + `, command: [sh, -c,
				'yes x | head -n 200000 | tr -d "\n"; echo; echo no database; exit 3']}]`,
			reason: rollout.ReasonCrashLoop, container: "app", says: []string{"x…x", "| no database"},
		},
		"init container": {
			pod:    healthy + `, initContainers: [{name: setup, image: "localhost:5000/app:1", command: [app, exit, "4", "bad schema"]}]`,
			reason: rollout.ReasonCrashLoop, container: "setup", says: []string{"exit code 4", "| bad schema"},
		},
		"sidecar": {
			pod: healthy + `, initContainers: [{name: proxy, restartPolicy: Always, image: "localhost:5000/app:1",
				command: [app, exit, "5", "no route"]}]`,
			reason: rollout.ReasonCrashLoop, container: "proxy", says: []string{"| no route"},
		},
		"out of memory": {
			pod:    `containers: [{` + app + `, command: [app, oom], resources: {limits: {memory: 32Mi}}}]`,
			reason: rollout.ReasonOOMKilled, container: "app", says: []string{"32Mi", "exit code 137"},
		},
		"missing image": {
			pod:    `containers: [{name: app, image: "localhost:5000/app:absent"}]`,
			reason: rollout.ReasonImageNotFound, container: "app", says: []string{"app:absent"},
		},
		"broken registry": {
			pod:  `containers: [{name: app, image: "broken.invalid/app:1"}]`,
			opts: short, reason: rollout.ReasonImagePull, container: "app",
			says: []string{"broken.invalid/app:1", "HTTP response to HTTPS client"},
		},
		"invalid image name": {
			pod:    `containers: [{name: app, image: "localhost:5000/App::1"}]`,
			reason: rollout.ReasonInvalidImageName, container: "app", says: []string{"App::1"},
		},
		"never pull": {
			pod:    `containers: [{name: app, image: "localhost:5000/app:absent", imagePullPolicy: Never}]`,
			reason: rollout.ReasonImageNeverPull, container: "app", says: []string{"not present"},
		},
		"missing command": {
			pod:    `containers: [{` + app + `, command: [/absent]}]`,
			reason: rollout.ReasonRunContainer, container: "app", says: []string{"/absent"},
		},
		"missing seccomp profile": {
			pod:    `containers: [{` + app + `, securityContext: {seccompProfile: {type: Localhost, localhostProfile: absent.json}}}]`,
			reason: rollout.ReasonCreateContainer, container: "app", says: []string{"seccomp"},
		},
		"missing secret": {
			pod:  `containers: [{` + app + `, envFrom: [{secretRef: {name: absent}}]}]`,
			opts: short, reason: rollout.ReasonContainerConfig, container: "app", says: []string{`secret "absent" not found`},
		},
		"missing volume": {
			pod:  `containers: [{` + app + `, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, configMap: {name: absent}}]`,
			opts: short, reason: rollout.ReasonFailedMount, says: []string{`configmap "absent" not found`, "describe pod/web-"},
		},
		"quota": {
			before: `{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: "0"}}}`,
			pod:    healthy, opts: short, reason: rollout.ReasonFailedCreate, says: []string{"quota"},
		},
		"admission": {
			pod:  healthy + `, serviceAccountName: absent`,
			opts: short, reason: rollout.ReasonFailedCreate, says: []string{`"absent" not found`},
		},
		"unschedulable": {
			pod:    unschedulable,
			opts:   rollout.Options{UnschedulableGrace: rollout.None},
			reason: rollout.ReasonUnschedulable, says: []string{"node affinity/selector"},
		},
		"failing probe": {
			pod:  `containers: [{` + app + `, ` + probe + `, env: [{name: UNHEALTHY, value: "1"}]}]`,
			opts: rollout.Options{ProbeGrace: 2 * time.Second}, reason: rollout.ReasonProbeFailing, container: "app",
			once: "statuscode: 503", says: []string{"statuscode: 503", "| listening on port 3000"},
		},
		"progress deadline": {
			pod: unschedulable, spec: "progressDeadlineSeconds: 2",
			reason: rollout.ReasonProgressDeadline, once: "Unschedulable", says: []string{"Unschedulable"},
		},
		"paused": {pod: healthy, spec: "paused: true", reason: rollout.ReasonPaused, says: []string{"describe deployment/web"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			namespace := kube.Namespace(t)
			if c.before != "" {
				apply(t, namespace, c.before)
				kube.Eventually(t, "the quota is in force", func() bool {
					return len(kube.Get[corev1.ResourceQuota](t, namespace, "resourcequotas", "none").Status.Hard) > 0
				})
			}
			spec := []string{"replicas: 1"}
			if c.once != "" {
				config, target := kube.Config(t), deploy(t, namespace, c.pod, spec...)
				start(func(opts rollout.Options) error { return rollout.Wait(t.Context(), config, target, opts) }).shows(t, c.once)
			}
			if c.spec != "" {
				spec = append(spec, c.spec)
			}
			report := requireReason(t, wait(t, deploy(t, namespace, c.pod, spec...), c.opts), c.reason)
			assert.Equal(t, c.container, report.Container)
			for _, text := range c.says {
				assert.Contains(t, report.Error(), text)
			}
		})
	}
}

func TestTimeoutNamesWhatItWaitedFor(t *testing.T) {
	t.Parallel()
	target := deploy(t, kube.Namespace(t), unschedulable)
	_ = requireReason(t, wait(t, target, rollout.Options{UnschedulableGrace: rollout.None}), rollout.ReasonUnschedulable)

	var progress []string
	err := wait(t, target, rollout.Options{Timeout: 3 * time.Second, OnProgress: func(line string) { progress = append(progress, line) }})
	report := requireReason(t, err, rollout.ReasonTimeout)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Contains(t, report.Message, "Unschedulable")
	assert.Equal(t, "0 of 1 pods ready", report.Status)
	assert.Contains(t, strings.Join(progress, "\n"), "Unschedulable")
}

func TestSecretsAreMasked(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	for name, value := range map[string]string{
		"env": "postgres://app:hunter2-env@db/shop", "from": "hunter2-from",
		"file": `hunter2-first\nhunter2-second`, "projected": "hunter2-projected",
	} {
		apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: `+name+`}, stringData: {V: "`+value+`"}}`)
	}
	target := deploy(t, namespace, `containers: [{`+shell+`,
		command: [sh, -c, 'echo url $URL; echo $V; cat /f/V; echo; cat /p/V; echo; printf %s $V | base64;
			echo "bye $V" >/dev/termination-log; exit 1'],
		env: [{name: URL, valueFrom: {secretKeyRef: {name: env, key: V}}}],
		envFrom: [{secretRef: {name: from}}, {secretRef: {name: absent, optional: true}}],
		volumeMounts: [{name: f, mountPath: /f}, {name: p, mountPath: /p}]}],
		volumes: [{name: f, secret: {secretName: file}}, {name: p, projected: {sources: [{secret: {name: projected}}]}}]`)

	var streamed []string
	err := wait(t, target, rollout.Options{OnLog: func(_, _, line string) { streamed = append(streamed, line) }})
	report := requireReason(t, err, rollout.ReasonCrashLoop)
	assert.Equal(t, []string{"url [secret]", "[secret]", "[secret]", "[secret]", "[secret]", "[secret]"}, report.Logs)
	assert.Contains(t, report.Message, "bye [secret]")
	assert.Contains(t, streamed, "url [secret]")
	assert.NotContains(t, err.Error()+strings.Join(streamed, "\n"), "hunter2")
}

func TestShortValuesLeaveTheReportReadable(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: db},
		stringData: {DEBUG: "0", SSL: "1", HOST: localhost, MODE: container}}`)
	fail := func(container string, reason rollout.Reason) *rollout.Error {
		return requireReason(t,
			wait(t, deploy(t, namespace, `containers: [{`+container+`, envFrom: [{secretRef: {name: db}}]}]`), rollout.Options{}), reason)
	}
	report := fail(`name: app, image: "localhost:5000/app:0"`, rollout.ReasonImageNotFound)
	assert.Contains(t, report.Message, "localhost:5000/app:0")
	assert.NotContains(t, report.Error(), "[secret]")

	report = fail(shell+`, command: [sh, -c, 'echo debug=$DEBUG on 10.0.0.1; exit 3']`, rollout.ReasonCrashLoop)
	assert.Equal(t, "the container keeps exiting", report.Message)
	assert.Equal(t, []string{"debug=[secret] on 10.0.0.1"}, report.Logs)
}

func TestOutputIsWithheldAfterASecretChanged(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {V: hunter2}}`)
	target := deploy(t, namespace, `containers: [{`+shell+`, `+probe+`,
		command: [sh, -c, 'echo login $V; exec sleep 600'], envFrom: [{secretRef: {name: db}}]}]`)
	opts := rollout.Options{ProbeGrace: 2 * time.Second}
	assert.Equal(t, []string{"login [secret]"}, requireReason(t, wait(t, target, opts), rollout.ReasonProbeFailing).Logs)

	apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {V: rotated}}`)
	report := requireReason(t, wait(t, target, opts), rollout.ReasonProbeFailing)
	assert.Contains(t, report.Error(), "secret db has changed since the container started")
	assert.Empty(t, report.Logs)
}
