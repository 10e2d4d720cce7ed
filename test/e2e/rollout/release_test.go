//go:build e2e

package rollout_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func TestBreakFixAndRevert(t *testing.T) {
	t.Parallel()
	for _, kind := range []rollout.Kind{rollout.KindDeployment, rollout.KindStatefulSet, rollout.KindDaemonSet} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			namespace := kube.Namespace(t)
			var spec []string
			if kind == rollout.KindStatefulSet {
				// In order, the controller never replaces a pod that is not ready.
				spec = append(spec, "podManagementPolicy: Parallel")
			}
			roll := func(pod string) error {
				return wait(t, release(t, namespace, kind, "web", pod, spec...), rollout.Options{})
			}
			broken := `containers: [{` + app + `, ` + probe + `, command: [app, exit, "3"]}]`

			require.NoError(t, roll(healthy))
			_ = requireReason(t, roll(broken), rollout.ReasonCrashLoop)
			_ = requireReason(t, roll(broken), rollout.ReasonCrashLoop)
			// This is a revert, and only removes a field.
			require.NoError(t, roll(healthy))
		})
	}
}

func TestBrokenReleaseFailsAgainWhileItsPodLooksReady(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	target := deploy(t, namespace, `containers: [{`+app+`, command: [app, exit, "1", 4s]}]`)
	kube.Eventually(t, "the pod is ready between two crashes", func() bool {
		for _, pod := range kube.List[corev1.Pod](t, namespace, "pods") {
			for _, status := range pod.Status.ContainerStatuses {
				return status.RestartCount > 0 && status.Ready
			}
		}
		return false
	})
	_ = requireReason(t, wait(t, target, rollout.Options{Settle: rollout.None}), rollout.ReasonCrashLoop)
}

func TestOneCrashIsToleratedAndThenForgotten(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	target := deploy(t, namespace, `containers: [{`+shell+`, volumeMounts: [{name: v, mountPath: /v}],
		command: [sh, -c, 'test -e /v/ran && exec sleep 600; touch /v/ran; exit 1']}], volumes: [{name: v, emptyDir: {}}]`)
	require.NoError(t, wait(t, target, rollout.Options{}))
	require.EqualValues(t, 1, kube.List[corev1.Pod](t, namespace, "pods")[0].Status.ContainerStatuses[0].RestartCount)
	require.NoError(t, wait(t, target, rollout.Options{ToleratedRestarts: rollout.None}))
}

func TestLateSecretHeals(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	target := deploy(t, namespace, `containers: [{`+app+`, `+probe+`, envFrom: [{secretRef: {name: late}}]}]`)
	waiting := start(func(opts rollout.Options) error {
		opts.Grace = giveUp
		return wait(t, target, opts)
	})
	waiting.shows(t, `secret "late" not found`)
	apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {A: value}}`)
	require.NoError(t, <-waiting.done)
}

func TestAQuotaThatRefusesPartOfTheSurge(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	roll := func(pods int, pod string) error {
		apply(t, namespace, fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: "%d"}}}`, pods))
		kube.Eventually(t, "the quota is in force", func() bool {
			return kube.Get[corev1.ResourceQuota](t, namespace, "resourcequotas", "pods").Status.Hard.Pods().Value() == int64(pods)
		})
		target := deploy(t, namespace, pod, "replicas: 2", "strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}")
		return wait(t, target, rollout.Options{Grace: 3 * time.Second})
	}
	startsAfter := func(delay string) string {
		return `containers: [{` + app + `, ` + probe + `, env: [{name: START_DELAY, value: ` + delay + `}]}]`
	}
	require.NoError(t, roll(3, healthy))
	require.NoError(t, roll(3, startsAfter("4s")), "one spare pod is enough, although the refusal outlasts the grace")
	_ = requireReason(t, roll(2, startsAfter("1s")), rollout.ReasonFailedCreate)
	assert.EqualValues(t, 2, kube.Get[appsv1.Deployment](t, namespace, "deployments", "web").Status.AvailableReplicas)
}

func TestAQuotaOnReplicaSets(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	require.NoError(t, wait(t, deploy(t, namespace, healthy), rollout.Options{}))
	apply(t, namespace, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: sets}, spec: {hard: {count/replicasets.apps: "1"}}}`)
	kube.Eventually(t, "the quota is in force", func() bool {
		return len(kube.Get[corev1.ResourceQuota](t, namespace, "resourcequotas", "sets").Status.Used) > 0
	})
	err := wait(t, deploy(t, namespace, healthy+`, hostname: changed`), rollout.Options{Grace: time.Second})
	assert.Contains(t, requireReason(t, err, rollout.ReasonFailedCreate).Message, "count/replicasets.apps")
}

func TestFixAfterAProgressDeadline(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	stuck := deploy(t, namespace, unschedulable, "progressDeadlineSeconds: 1", "strategy: {type: Recreate}")
	_ = requireReason(t, wait(t, stuck, rollout.Options{}), rollout.ReasonProgressDeadline)
	require.NoError(t, wait(t, deploy(t, namespace, healthy, "strategy: {type: Recreate}"), rollout.Options{}))
}

func pastItsDeadline(t *testing.T, namespace string) {
	t.Helper()
	kube.Eventually(t, "the progress deadline has passed", func() bool {
		// Counting the pod is progress, which would start the deadline again.
		status := kube.Get[appsv1.Deployment](t, namespace, "deployments", "web").Status
		return status.UpdatedReplicas == 1 && slices.ContainsFunc(status.Conditions,
			func(c appsv1.DeploymentCondition) bool { return c.Reason == string(rollout.ReasonProgressDeadline) })
	})
}

func TestASecretThatComesAfterTheProgressDeadline(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	target := deploy(t, namespace, `containers: [{`+app+`, `+probe+`, env: [{name: START_DELAY, value: 5s}],
		envFrom: [{secretRef: {name: late}}]}]`,
		"progressDeadlineSeconds: 2")
	pastItsDeadline(t, namespace)
	apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {A: value}}`)
	require.NoError(t, wait(t, target, rollout.Options{Grace: giveUp}))
}

func TestNoTimeoutOutlastsTheProgressDeadline(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	target := deploy(t, namespace, unschedulable, "progressDeadlineSeconds: 2")
	waiting := start(func(opts rollout.Options) error {
		opts.Timeout, opts.Grace = rollout.None, rollout.None
		return wait(t, target, opts)
	})
	pastItsDeadline(t, namespace)
	waiting.shows(t, "Unschedulable")
	deploy(t, namespace, unschedulable, "progressDeadlineSeconds: 2", "replicas: 0")
	require.NoError(t, <-waiting.done)
}

func TestScalingAndRestartingDoNotSupersede(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	target := deploy(t, namespace, healthy)
	target.Template = &kube.Get[appsv1.Deployment](t, namespace, "deployments", "web").Spec.Template
	target.MinReplicas = 2
	waiting := start(func(opts rollout.Options) error { return wait(t, target, opts) })
	waiting.shows(t, "1 of 1 pods ready, waiting for the autoscaler")
	kube.Kubectl(t, "-n", namespace, "rollout", "restart", "deployment/web")
	kube.Kubectl(t, "-n", namespace, "scale", "deployment/web", "--replicas=2")
	require.NoError(t, <-waiting.done)
	assert.EqualValues(t, 2, kube.Get[appsv1.Deployment](t, namespace, "deployments", "web").Status.AvailableReplicas)

	require.NoError(t, wait(t, deploy(t, namespace, healthy, "replicas: 0"), rollout.Options{}))
	assert.Zero(t, kube.Get[appsv1.Deployment](t, namespace, "deployments", "web").Status.Replicas)
}

func TestZeroReplicasUntilThePodsAreGone(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	require.NoError(t, wait(t, deploy(t, namespace, healthy), rollout.Options{}))
	pod := kube.List[corev1.Pod](t, namespace, "pods")[0].Name
	setFinalizers := func(list string) {
		kube.Kubectl(t, "-n", namespace, "patch", "pod", pod, "--type=merge", "--patch", `{"metadata": {"finalizers": `+list+`}}`)
	}
	setFinalizers(`["example.com/hold"]`)
	target := deploy(t, namespace, healthy, "replicas: 0")
	assert.NoError(t, wait(t, target, rollout.Options{}), "by default a terminating pod does not count")

	target.UntilPodsGone = true
	waiting := start(func(opts rollout.Options) error { return wait(t, target, opts) })
	waiting.shows(t, pod+" to be gone; it has the finalizers example.com/hold")
	setFinalizers("null")
	require.NoError(t, <-waiting.done)
	assert.Empty(t, kube.List[corev1.Pod](t, namespace, "pods"))
}

func TestSupersededDeletedAndRecreated(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	pending := func(pod string) (rollout.Target, *background) {
		target := deploy(t, namespace, pod)
		waiting := start(func(opts rollout.Options) error { return wait(t, target, opts) })
		waiting.shows(t, "Unschedulable")
		return target, waiting
	}
	_, first := pending(healthy + `, nodeSelector: {absent: a}`)
	target, second := pending(healthy + `, nodeSelector: {absent: b}`)
	_ = requireReason(t, <-first.done, rollout.ReasonSuperseded)

	kube.Kubectl(t, "-n", namespace, "delete", "deployment/web")
	_ = requireReason(t, <-second.done, rollout.ReasonNotFound)

	deploy(t, namespace, healthy, "replicas: 0")
	assert.Contains(t, requireReason(t, wait(t, target, rollout.Options{}), rollout.ReasonNotFound).Message, "recreated")
}

func TestJobs(t *testing.T) {
	t.Parallel()
	const (
		never   = `restartPolicy: Never, `
		sidecar = `, initContainers: [{name: proxy, restartPolicy: Always, image: "localhost:5000/busybox:1", command: [sleep, "600"]}]`
	)
	for name, c := range map[string]struct {
		pod, spec string
		grace     time.Duration
		reason    rollout.Reason
		says      []string
	}{
		"completes with a sidecar": {
			pod: never + `containers: [{` + app + `, command: [app, exit, "0"]}]` + sidecar, spec: "backoffLimit: 0",
		},
		"completes and is deleted": {
			pod: never + `containers: [{` + app + `, command: [app, exit, "0", 2s]}]`, spec: "ttlSecondsAfterFinished: 0",
		},
		"completes on a retry": {
			pod: `restartPolicy: OnFailure, volumes: [{name: v, emptyDir: {}}], containers: [{` + shell + `,
				volumeMounts: [{name: v, mountPath: /v}], command: [sh, -c, 'test -e /v/ran || { touch /v/ran; exit 1; }']}]`,
			spec: "backoffLimit: 3",
		},
		"fails after its retries": {
			pod: never + crashes + sidecar, spec: "backoffLimit: 1", reason: rollout.ReasonJobFailed,
			says: []string{"BackoffLimitExceeded", "container app, exit code 3", "| no database", "2 failed"},
		},
		"runs out of memory": {
			pod:  never + `containers: [{` + app + `, command: [app, oom], resources: {limits: {memory: 32Mi}}}]`,
			spec: "backoffLimit: 0", reason: rollout.ReasonJobFailed, says: []string{"exit code 137"},
		},
		"passes its deadline": {
			pod:  never + `containers: [{` + app + `, command: [app, idle]}]`,
			spec: "activeDeadlineSeconds: 3", reason: rollout.ReasonJobFailed, says: []string{"DeadlineExceeded"},
		},
		"has no image": {
			pod:  never + `containers: [{name: app, image: "localhost:5000/app:absent"}]`,
			spec: "backoffLimit: 6", reason: rollout.ReasonImageNotFound,
		},
		"has no command": {
			pod: never + `containers: [{` + app + `, command: [/absent]}]`, spec: "backoffLimit: 6", reason: rollout.ReasonRunContainer,
		},
		"is refused": {
			pod:  never + crashes + `, serviceAccountName: absent`,
			spec: "backoffLimit: 6", grace: time.Second, reason: rollout.ReasonFailedCreate,
		},
		"has a sidecar that never starts": {
			pod: never + crashes + `, initContainers: [{name: proxy, restartPolicy: Always, image: "localhost:5000/app:1",
				command: [app, exit, "5"], startupProbe: {tcpSocket: {port: 1}}}]`,
			spec: "backoffLimit: 6", reason: rollout.ReasonCrashLoop, says: []string{"container proxy"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := wait(t, release(t, kube.Namespace(t), rollout.KindJob, "work", c.pod, c.spec), rollout.Options{Grace: c.grace})
			if c.reason == "" {
				require.NoError(t, err)
				return
			}
			_ = requireReason(t, err, c.reason)
			for _, text := range c.says {
				assert.ErrorContains(t, err, text)
			}
		})
	}
}
