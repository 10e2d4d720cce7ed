//go:build e2e

package sync

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

const (
	withSubresource = `{status: {}}`
	openStatus      = kube.OpenSchema
	// standardStatus is what is generated for a list of metav1.Condition. It drops the sync times.
	standardStatus = `{type: object, properties: {conditions: {type: array,
        x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [type],
        items: {type: object, required: [type, status, reason, message, lastTransitionTime], properties: {
          type: {type: string}, status: {type: string}, reason: {type: string}, message: {type: string},
          observedGeneration: {type: integer}, lastTransitionTime: {type: string, format: date-time}}}}}}`
)

var deployments = appsv1.SchemeGroupVersion.WithResource("deployments")

// newWidget defines a custom resource in a group of its own, and creates the instance "a".
func newWidget(t *testing.T, subresources, status, period string) syncer.Objects {
	t.Helper()
	namespace := kube.Namespace(t)
	resource := kube.Define(t, namespace, kube.Kind{Name: "Widget", Subresources: subresources,
		Schema: `{type: object, properties: {size: {type: integer}, status: ` + status + `}}`})
	widget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": resource.GroupVersion().String(), "kind": "Widget"}}
	widget.SetName("a")
	widget.SetAnnotations(map[string]string{"sync.servicedeploy/enabled": "true", "sync.servicedeploy/period": period})
	_, err := kube.Client(t).Resource(resource).Namespace(namespace).Create(t.Context(), widget, metav1.CreateOptions{})
	require.NoError(t, err)
	return syncer.Objects{Resource: resource, Namespace: namespace}
}

func get(t *testing.T, objects syncer.Objects, name string) *unstructured.Unstructured {
	t.Helper()
	obj, err := kube.Client(t).Resource(objects.Resource).Namespace(objects.Namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return obj
}

func statusOf(t *testing.T, obj *unstructured.Unstructured) syncer.Status {
	t.Helper()
	status, err := syncer.ReadStatus(t.Context(), kube.Client(t), obj)
	require.NoError(t, err)
	return status
}

func awaitSynchronized(t *testing.T, objects syncer.Objects, name string) {
	t.Helper()
	kube.Eventually(t, name+" is synchronized at its generation", func() bool {
		obj := get(t, objects, name)
		status := statusOf(t, obj)
		return status.Synchronized() && status.ObservedGeneration == obj.GetGeneration() && !status.NextSync.IsZero()
	})
}

// requireResumed checks that a new loop's first sync is the one that the dead loop planned.
func requireResumed(t *testing.T, planned syncer.Status, first run) {
	t.Helper()
	require.Equal(t, planned.NextSync, first.Before.NextSync)
	require.Equal(t, planned.LastSuccess, first.Before.LastSuccess)
	require.False(t, first.Started.Before(planned.NextSync), "it ran early")
}

func TestScheduleHoldsAcrossAKill(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		subresources, status string
		onObject, inRecord   bool
	}{
		"open":     {withSubresource, openStatus, true, false},
		"standard": {withSubresource, standardStatus, true, true},
		"no-sub":   {`{}`, openStatus, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects := newWidget(t, c.subresources, c.status, "5s")
			first := startLoop(t, loopSettings{Objects: objects})
			require.Zero(t, first.next(t).Before.LastSync)
			awaitSynchronized(t, objects, "a")
			first.kill()

			planned := statusOf(t, get(t, objects, "a"))
			requireResumed(t, planned, startLoop(t, loopSettings{Objects: objects}).next(t))

			widget := get(t, objects, "a")
			conditions, _, err := unstructured.NestedSlice(widget.Object, "status", "conditions")
			require.NoError(t, err)
			require.Equal(t, c.onObject, len(conditions) == 1)
			require.Equal(t, c.inRecord, kube.Exists(t, objects.Namespace, "configmaps", syncstatus.RecordOf(widget).Name))
			require.EqualValues(t, 1, widget.GetGeneration())
		})
	}
}

func TestAnotherReplicaTakesOver(t *testing.T) {
	t.Parallel()
	settings := loopSettings{Objects: newWidget(t, withSubresource, openStatus, "2s"), Elect: true}
	first := startLoop(t, settings)
	first.next(t)
	second := startLoop(t, settings)
	first.next(t)
	awaitSynchronized(t, settings.Objects, "a")
	require.Empty(t, second.runs, "only the leader syncs")

	first.kill()
	requireResumed(t, statusOf(t, get(t, settings.Objects, "a")), second.next(t))
}

func TestNewGenerationIsSyncedAndOtherConditionsStay(t *testing.T) {
	t.Parallel()
	objects := newWidget(t, withSubresource, openStatus, "1d")
	patch := func(args ...string) {
		kube.Kubectl(t, append([]string{"patch", "-n", objects.Namespace, objects.Resource.GroupResource().String(), "a", "--type=merge"},
			args...)...)
	}
	patch("--subresource=status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"True","extra":7}]}}`)
	loop := startLoop(t, loopSettings{Objects: objects})
	awaitSynchronized(t, objects, "a")
	patch("-p", `{"size":2}`)
	awaitSynchronized(t, objects, "a")
	kube.Kubectl(t, "wait", "-n", objects.Namespace, objects.Resource.GroupResource().String()+"/a", "--for=condition=SYNCHRONIZED")

	conditions, _, err := unstructured.NestedSlice(get(t, objects, "a").Object, "status", "conditions")
	require.NoError(t, err)
	require.Equal(t, map[string]any{"type": "Ready", "status": "True", "extra": int64(7)}, conditions[0])
	require.Len(t, loop.runs, 2)
}

func TestDeploymentIsNeverWritten(t *testing.T) {
	t.Parallel()
	objects := syncer.Objects{Resource: deployments, Namespace: kube.Namespace(t)}
	kube.Apply(t, objects.Namespace, `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {sync.servicedeploy/enabled: "true", sync.servicedeploy/period: 1d}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "localhost:5000/app:1"}]}
`)
	loop := startLoop(t, loopSettings{Objects: objects})
	awaitSynchronized(t, objects, "web")
	deployment := get(t, objects, "web")
	require.EqualValues(t, 1, kube.Get[appsv1.Deployment](t, objects.Namespace, "deployments", "web").Status.AvailableReplicas,
		"the sync waits for the rollout")
	loop.next(t)
	kube.Consistently(t, "nothing triggers another sync", 2*time.Second, func() bool { return len(loop.runs) == 0 })

	require.EqualValues(t, 1, deployment.GetGeneration())
	require.Len(t, kube.List[appsv1.ReplicaSet](t, objects.Namespace, "replicasets"), 1)
	for _, entry := range deployment.GetManagedFields() {
		require.NotContains(t, entry.Manager, "servicedeploy")
	}

	record := syncstatus.RecordOf(deployment).Name
	require.True(t, kube.Exists(t, objects.Namespace, "configmaps", record))
	kube.Kubectl(t, "delete", "-n", objects.Namespace, "deployment/web")
	kube.Eventually(t, "the record goes with its object", func() bool { return !kube.Exists(t, objects.Namespace, "configmaps", record) })
}
