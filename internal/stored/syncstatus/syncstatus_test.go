package syncstatus

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/fake"
	k8stesting "k8s.io/client-go/testing"
)

var (
	widgets     = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}

	noon      = time.Date(2026, time.July, 1, 12, 0, 0, 0, time.UTC)
	succeeded = Status{Type: ConditionType, Status: "True", Details: Details{
		Reason: "Succeeded", Message: "ok", ObservedGeneration: 2,
		LastTransition: noon, LastSync: noon, LastSuccess: noon, NextSync: noon.Add(time.Minute),
	}}
)

func object(apiVersion, kind string, conditions ...any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind,
		"metadata": map[string]any{"namespace": "ns", "name": "a", "uid": "u1"},
		"status":   map[string]any{"conditions": conditions},
	}}
}

func newClient(objects ...runtime.Object) *fake.FakeDynamicClient {
	return fake.NewSimpleDynamicClient(runtime.NewScheme(), objects...)
}

func get(t *testing.T, client *fake.FakeDynamicClient, resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	t.Helper()
	obj, err := client.Resource(resource).Namespace("ns").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return obj
}

func TestConflictIsRetriedAndKeepsTheOtherWrite(t *testing.T) {
	ready := map[string]any{"type": "Ready", "status": "True", "vendorField": int64(7)}
	client := newClient(object("example.com/v1", "Widget"))
	conflicts := 2
	client.PrependReactor("update", "widgets", func(k8stesting.Action) (bool, runtime.Object, error) {
		if conflicts--; conflicts < 0 {
			return false, nil, nil
		}
		require.NoError(t, client.Tracker().Update(widgets, object("example.com/v1", "Widget", ready), "ns"))
		return true, nil, apierrors.NewConflict(widgets.GroupResource(), "a", errors.New("stale"))
	})
	for range 2 {
		inObject, err := Write(t.Context(), client, widgets, object("example.com/v1", "Widget"), succeeded)
		require.NoError(t, err)
		require.True(t, inObject)
	}

	live := get(t, client, widgets, "a")
	require.Len(t, conditionsOf(live), 2)
	require.Equal(t, ready, conditionsOf(live)[0])
	got, err := Read(t.Context(), Through(client), live)
	require.NoError(t, err)
	require.Equal(t, succeeded, got)
	for _, action := range client.Actions() {
		require.Equal(t, widgets, action.GetResource(), "no record is needed")
	}
}

func TestBuiltInKindGetsARecord(t *testing.T) {
	deployment := object("apps/v1", "Deployment", map[string]any{"type": "Available", "status": "True"})
	client := newClient(deployment)
	inObject, err := Write(t.Context(), client, deployments, deployment, succeeded)
	require.NoError(t, err)
	require.False(t, inObject)
	require.Equal(t, deployment, get(t, client, deployments, "a"))

	record := get(t, client, Records, "servicedeploy-sync-u1")
	require.Equal(t, map[string]string{"servicedeploy/sync-status": "true"}, record.GetLabels())
	require.Equal(t, []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "a", UID: "u1"}},
		record.GetOwnerReferences())

	want := metav1.Condition{Type: ConditionType, Status: "True", Reason: "Succeeded", Message: "ok", ObservedGeneration: 2}
	conditions, err := Conditions(t.Context(), Through(client), deployment, noon)
	require.NoError(t, err)
	require.Equal(t, []metav1.Condition{{Type: "Available", Status: "True"}, want}, conditions)
	conditions, err = Conditions(t.Context(), Through(client), record, noon)
	require.NoError(t, err)
	require.Equal(t, []metav1.Condition{want}, conditions, "a record stands for itself")

	deployment.SetUID("u2")
	got, err := Read(t.Context(), Through(client), deployment)
	require.NoError(t, err)
	require.Zero(t, got, "a re-created object starts afresh")
}

func TestRecreatedObjectIsNotWritten(t *testing.T) {
	successor := object("example.com/v1", "Widget")
	successor.SetUID("u2")
	client := newClient(successor)
	inObject, err := Write(t.Context(), client, widgets, object("example.com/v1", "Widget"), succeeded)
	require.NoError(t, err)
	require.False(t, inObject)
	require.Len(t, client.Actions(), 1)
	require.Equal(t, successor, get(t, client, widgets, "a"))
}

func TestStaleRecordNeverOverrulesTheObject(t *testing.T) {
	widget := object("example.com/v1", "Widget", map[string]any{"type": ConditionType, "status": "False", "reason": "Failed"})
	client := newClient()
	require.NoError(t, WriteRecord(t.Context(), client, RecordOf(widget), succeeded))
	got, err := Read(t.Context(), Through(client), widget)
	require.NoError(t, err)
	require.Equal(t, metav1.ConditionFalse, got.Status)
}

func TestForbiddenRecordMattersOnlyWithoutAnOwnCondition(t *testing.T) {
	client := newClient()
	client.PrependReactor("get", "configmaps", func(k8stesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(Records.GroupResource(), "", errors.New("no"))
	})
	got, err := Read(t.Context(), Through(client),
		object("example.com/v1", "Widget", map[string]any{"type": ConditionType, "status": "True"}))
	require.NoError(t, err)
	require.Equal(t, metav1.ConditionTrue, got.Status)
	_, err = Read(t.Context(), Through(client), object("apps/v1", "Deployment"))
	require.True(t, apierrors.IsForbidden(err))
}

func TestForeignConfigMapIsNotOverwritten(t *testing.T) {
	client := newClient(object("v1", "ConfigMap"))
	err := WriteRecord(t.Context(), client, types.NamespacedName{Namespace: "ns", Name: "a"}, succeeded)
	require.ErrorContains(t, err, "belongs to something else")
}

func TestMalformed(t *testing.T) {
	for _, text := range []string{"", "{}", "[]", `{"type":"SYNCHRONIZED","status":"True","nextSyncTime":"soon"}`} {
		_, err := Unmarshal([]byte(text))
		require.ErrorIs(t, err, ErrMalformed, text)
	}
	widget := object("example.com/v1", "Widget")
	widget.Object["status"] = map[string]any{"conditions": map[string]any{"ready": true}}
	_, err := Write(t.Context(), newClient(widget), widgets, widget, succeeded)
	require.ErrorContains(t, err, "not a list")
}

func TestClusterWideObjectsRecordIsInDefault(t *testing.T) {
	node := object("v1", "Node")
	node.SetNamespace("")
	require.Equal(t, "default/servicedeploy-sync-u1", RecordOf(node).String())
}
