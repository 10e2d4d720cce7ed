//go:build e2e

package suspend_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/suspend"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

const (
	healthy  = `readinessProbe: {httpGet: {path: /healthz, port: 3000}, periodSeconds: 1}`
	crashing = `command: [app, exit, "3", "no database"]`
	// fragile is ready until /tmp/broken appears.
	fragile = `readinessProbe: {exec: {command: [test, "!", -e, /tmp/broken]}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1}`
)

var patient = suspend.Options{Timeout: 2 * time.Minute}

type environment struct {
	*suspend.Client
	t         *testing.T
	namespace string
}

func newEnvironment(t *testing.T) environment {
	t.Parallel()
	client, err := suspend.NewClient(kube.Config(t))
	require.NoError(t, err)
	return environment{client, t, kube.Namespace(t)}
}

func (e environment) create(kind suspend.Kind, name string, replicas int, container string) suspend.Workload {
	kube.Apply(e.t, e.namespace, fmt.Sprintf(`
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s, labels: {team: shop}}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {containers: [{name: app, image: "localhost:5000/app:1", %[4]s}]}
`, kind, name, replicas, container))
	return suspend.Workload{Kind: kind, Namespace: e.namespace, Name: name}
}

func (e environment) createCronJob(name string, paused bool) {
	kube.Apply(e.t, e.namespace, fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata: {name: %s, labels: {team: shop}}
spec:
  schedule: "0 0 29 2 *"
  suspend: %t
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "localhost:5000/busybox:1"}]}}}}
`, name, paused))
}

func (e environment) kubectl(args ...string) string {
	return kube.Kubectl(e.t, append([]string{"--namespace", e.namespace}, args...)...)
}

func (e environment) deployment(name string) *appsv1.Deployment {
	return kube.Get[appsv1.Deployment](e.t, e.namespace, "deployments", name)
}

func (e environment) paused(name string) bool {
	return *kube.Get[batchv1.CronJob](e.t, e.namespace, "cronjobs", name).Spec.Suspend
}

// pods returns how many pods an app has, and how many of them are ready.
func (e environment) pods(app string) [2]int {
	pods := kube.List[corev1.Pod](e.t, e.namespace, "pods", "app="+app)
	ready := 0
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	return [2]int{len(pods), ready}
}

func (e environment) awaitPods(app string, all, ready int) {
	kube.Eventually(e.t, fmt.Sprintf("%d of %s's %d pods are ready", ready, app, all), func() bool {
		return e.pods(app) == [2]int{all, ready}
	})
}

func TestEnvironmentSleepsTwiceAndWakesAsItWas(t *testing.T) {
	e := newEnvironment(t)
	e.create(suspend.Deployment, "api", 2, healthy)
	e.create(suspend.Deployment, "parked", 0, healthy)
	e.create(suspend.Deployment, "other", 1, healthy)
	e.kubectl("label", "deployment/other", "team=other", "--overwrite")
	e.create(suspend.StatefulSet, "db", 1, healthy)
	e.createCronJob("report", false)
	e.createCronJob("retired", true)
	e.awaitPods("api", 2, 2)
	e.awaitPods("db", 1, 1)

	summary := func(results []suspend.Result) (lines []string) {
		for _, r := range results {
			lines = append(lines, fmt.Sprintf("%s changed=%t suspended=%t %d", r.Workload.Name, r.Changed, r.Suspended, r.Replicas))
		}
		return lines
	}
	_, err := e.SuspendAll(t.Context(), e.namespace, "team=shop", patient)
	require.NoError(t, err)
	assert.Zero(t, e.pods("api"))
	assert.Zero(t, e.pods("db"))
	assert.True(t, e.paused("report"))
	assert.EqualValues(t, 1, *e.deployment("other").Spec.Replicas)
	assert.Contains(t, e.kubectl("get", "deployment/api", "--output=jsonpath={.metadata.managedFields[*].manager}"), stored.SuspendManager)

	results, err := e.SuspendAll(t.Context(), e.namespace, "team=shop", patient)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"report changed=false suspended=true 0",
		"retired changed=false suspended=true 0",
		"api changed=false suspended=true 2",
		"parked changed=false suspended=true 0",
		"db changed=false suspended=true 1",
	}, summary(results))

	results, err = e.ResumeAll(t.Context(), e.namespace, "team=shop", patient)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"report changed=true suspended=false 0",
		"retired changed=false suspended=true 0",
		"api changed=true suspended=false 2",
		"parked changed=true suspended=true 0",
		"db changed=true suspended=false 1",
	}, summary(results))
	assert.Equal(t, [2]int{2, 2}, e.pods("api"))
	assert.Equal(t, [2]int{1, 1}, e.pods("db"))
	assert.False(t, e.paused("report"))
	assert.True(t, e.paused("retired"))
	assert.NotContains(t, e.kubectl("get", "deployments,statefulsets,cronjobs", "--output=yaml"), "servicedeploy/suspended")
}

func TestConcurrentCallersUnderAnAutoscaler(t *testing.T) {
	e := newEnvironment(t)
	api := e.create(suspend.Deployment, "api", 1, healthy)
	e.kubectl("autoscale", "deployment/api", "--min=2", "--max=4")
	e.awaitPods("api", 2, 2)

	together := func(call func(context.Context, suspend.Workload, suspend.Options) (suspend.Result, error)) {
		var writes atomic.Int32
		var callers sync.WaitGroup
		for range 6 {
			callers.Go(func() {
				result, err := call(t.Context(), api, patient)
				assert.NoError(t, err)
				assert.EqualValues(t, 2, result.Replicas)
				if result.Changed {
					writes.Add(1)
				}
			})
		}
		callers.Wait()
		assert.EqualValues(t, 1, writes.Load())
	}

	together(e.Suspend)
	kube.Eventually(t, "the autoscaler stands down", func() bool {
		hpa := kube.Get[autoscalingv2.HorizontalPodAutoscaler](t, e.namespace, "horizontalpodautoscalers", "api")
		for _, condition := range hpa.Status.Conditions {
			if condition.Reason == "ScalingDisabled" {
				return true
			}
		}
		return false
	})
	assert.Zero(t, e.pods("api"))

	together(e.Resume)
	assert.Equal(t, [2]int{2, 2}, e.pods("api"))
}

func TestCrashingDeploymentSuspendsButDoesNotResume(t *testing.T) {
	e := newEnvironment(t)
	api := e.create(suspend.Deployment, "api", 1, crashing)
	e.awaitPods("api", 1, 0)

	_, err := e.Suspend(t.Context(), api, patient)
	require.NoError(t, err)
	assert.Zero(t, e.pods("api"))

	_, err = e.Resume(t.Context(), api, patient)
	assert.ErrorContains(t, err, "no database")
}

func TestUnreadyStatefulSetSuspends(t *testing.T) {
	e := newEnvironment(t)
	db := e.create(suspend.StatefulSet, "db", 2, fragile)
	e.awaitPods("db", 2, 2)
	e.kubectl("exec", "db-0", "--", "touch", "/tmp/broken")
	e.kubectl("exec", "db-1", "--", "touch", "/tmp/broken")
	e.awaitPods("db", 2, 0)

	_, err := e.Suspend(t.Context(), db, suspend.Options{NoWait: true})
	require.NoError(t, err)
	kube.Consistently(t, "Kubernetes alone removes no pod", 3*time.Second, func() bool { return e.pods("db")[0] == 2 })

	_, err = e.Suspend(t.Context(), db, patient)
	require.NoError(t, err)
	assert.Zero(t, e.pods("db"))
}

func TestMalformedCount(t *testing.T) {
	e := newEnvironment(t)
	api := e.create(suspend.Deployment, "api", 0, healthy)
	e.kubectl("annotate", "deployment/api", stored.SuspendedReplicasAnnotation+"=-2")

	_, err := e.Resume(t.Context(), api, patient)
	require.ErrorIs(t, err, suspend.ErrNoSavedCount)
	assert.Zero(t, *e.deployment("api").Spec.Replicas)

	_, err = e.Resume(t.Context(), api, suspend.Options{Timeout: patient.Timeout, FallbackReplicas: 1})
	require.NoError(t, err)
	assert.Equal(t, [2]int{1, 1}, e.pods("api"))
	assert.NotContains(t, e.deployment("api").Annotations, stored.SuspendedReplicasAnnotation)
}

func TestMissingWorkloadCountsAsSuspended(t *testing.T) {
	e := newEnvironment(t)
	for _, namespace := range []string{e.namespace, "no-such-namespace"} {
		result, err := e.Suspend(t.Context(), suspend.Workload{Kind: suspend.StatefulSet, Namespace: namespace, Name: "gone"}, patient)
		require.NoError(t, err)
		assert.True(t, result.Suspended)
	}
}
