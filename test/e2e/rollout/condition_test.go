//go:build e2e

package rollout_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func TestConditionOfACustomResource(t *testing.T) {
	t.Parallel()
	namespace, config := kube.Namespace(t), kube.Config(t)
	widgets := schema.GroupVersionResource{Group: kube.Group(namespace), Version: "v1", Resource: "widgets"}
	ready := rollout.Condition{APIVersion: widgets.GroupVersion().String(), Kind: "Widget", Namespace: namespace, Name: "w", Type: "Ready"}
	waitFor := func(opts rollout.Options) error { return rollout.WaitForCondition(t.Context(), config, ready, opts) }
	require.ErrorContains(t, requireReason(t, waitFor(rollout.Options{Grace: rollout.None}), rollout.ReasonAPIError), "no kind Widget")

	waiting := start(func(opts rollout.Options) error {
		opts.Grace = giveUp
		return waitFor(opts)
	})
	waiting.shows(t, "no kind Widget")
	kube.Define(t, namespace, kube.Kind{Name: "Widget"})
	require.NoError(t, rollout.WaitForCondition(t.Context(), config, rollout.Condition{
		APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition",
		Name: widgets.GroupResource().String(), Type: "Established",
	}, rollout.Options{Timeout: giveUp}))

	resize := func(size int) {
		apply(t, namespace, fmt.Sprintf(`{apiVersion: %s, kind: Widget, metadata: {name: w}, spec: {size: %d}}`, ready.APIVersion, size))
	}
	report := func(condition string) {
		_, err := kube.Client(t).Resource(widgets).Namespace(namespace).Patch(t.Context(), "w", types.MergePatchType,
			[]byte(`{"status":{"conditions":[{"type":"Ready",`+condition+`}]}}`), metav1.PatchOptions{}, "status")
		require.NoError(t, err)
	}

	waiting.shows(t, "waiting for it to be created")
	resize(1)
	waiting.shows(t, "no Ready condition yet")
	report(`"status":"False","reason":"Issuing","observedGeneration":1`)
	waiting.shows(t, "Ready is False: Issuing")
	resize(2)
	report(`"status":"True","observedGeneration":1`)
	waiting.shows(t, "Ready is True for generation 1, waiting for generation 2")
	report(`"status":"True","observedGeneration":2`)
	require.NoError(t, <-waiting.done)

	report(`"status":"True"`)
	failure := requireReason(t, waitFor(rollout.Options{Grace: rollout.None}), rollout.ReasonUnknownGeneration)
	assert.Contains(t, failure.Command, "describe widgets."+widgets.Group+"/w")
	ready.TrustUnknownGeneration = true
	require.NoError(t, waitFor(rollout.Options{Timeout: giveUp}))
}

func TestSynchronizedOfABuiltInKind(t *testing.T) {
	t.Parallel()
	namespace, config, client := kube.Namespace(t), kube.Config(t), kube.Client(t)
	deployments := appsv1.SchemeGroupVersion.WithResource("deployments")
	deploy(t, namespace, crashes, "replicas: 0")
	target := deploy(t, namespace, healthy, "replicas: 0")
	require.NoError(t, wait(t, target, rollout.Options{}))
	object, err := client.Resource(deployments).Namespace(namespace).Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	record := func(generation int64) {
		status := syncstatus.Status{Status: metav1.ConditionTrue}
		status.Reason, status.ObservedGeneration = "Synced", generation
		_, err := syncstatus.Write(t.Context(), client, deployments, object, status)
		require.NoError(t, err)
	}

	waiting := start(func(opts rollout.Options) error {
		return rollout.WaitForCondition(t.Context(), config, rollout.Condition{
			APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: "web", UID: target.UID, Type: "SYNCHRONIZED",
		}, opts)
	})
	waiting.shows(t, "no SYNCHRONIZED condition yet")
	record(target.Generation - 1)
	waiting.shows(t, "waiting for generation 2")
	record(target.Generation)
	require.NoError(t, <-waiting.done)
}
