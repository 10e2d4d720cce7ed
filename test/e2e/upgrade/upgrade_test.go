//go:build e2e

// Package upgrade_test deploys one program with the last release of the library, and goes on with this checkout.
package upgrade_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const programDir = "test/e2e/upgrade/program"

// onLastRelease returns an empty stack that runs the program with the last release's library.
func onLastRelease(t *testing.T, workloads string, options ...stack.Option) *stack.Stack {
	t.Helper()
	s := stack.New(t, append(options, stack.FromProject("program/Pulumi.yaml"))...)
	s.UseBinary(release.BuildWithLastLibrary(t, programDir))
	s.Configure("namespace", s.Namespace)
	s.Configure("workloads", workloads)
	s.ConfigureSecrets(map[string]string{"password": "upgraded-s3cret"})
	return s
}

func upgrade(t *testing.T, s *stack.Stack) stack.Result {
	t.Helper()
	return release.Upgrade(t, s, s.Namespace, release.BuildCheckout(t, programDir))
}

func TestOneUnchangedUpdateMakesEveryKindChangeable(t *testing.T) {
	t.Parallel()
	s := onLastRelease(t, "web kept disposable migrate report gated")
	stores := []string{"kept", "disposable"}
	for _, name := range stores {
		kube.Volume(t, s.Namespace+"-"+name)
	}
	s.Up(nil)
	for _, name := range stores {
		kube.Put(t, s.Namespace, name, "/file?path=/data/note", "of "+name)
	}

	upgrade(t, s)

	for key, value := range map[string]string{"port": "4000", "recreate": "true", "minAvailable": "1", "schedule": "0 0 2 1 *"} {
		s.Configure(key, value)
	}
	require.Empty(t, s.Up(nil).Destructive())
	for _, name := range []string{"web", "kept", "disposable", "gated"} {
		ports := kube.Get[appsv1.Deployment](t, s.Namespace, "deployments", name).Spec.Template.Spec.Containers[0].Ports
		assert.Equal(t, []corev1.ContainerPort{{Name: "http", ContainerPort: 4000, Protocol: corev1.ProtocolTCP}}, ports, name)
	}
	assert.Equal(t, "4000", kube.Call(t, s.Namespace, "web", "/env/PORT"))
	assert.Equal(t, appsv1.RecreateDeploymentStrategyType, kube.Get[appsv1.Deployment](t, s.Namespace, "deployments", "web").Spec.Strategy.Type)
	assert.Equal(t, 1, kube.Get[policyv1.PodDisruptionBudget](t, s.Namespace, "poddisruptionbudgets", "web").Spec.MinAvailable.IntValue())
	assert.Equal(t, "0 0 2 1 *", kube.Get[batchv1.CronJob](t, s.Namespace, "cronjobs", "report").Spec.Schedule)
	for _, name := range stores {
		assert.Equal(t, "of "+name, kube.Call(t, s.Namespace, name, "/file?path=/data/note"))
	}
	s.RequireSettled()

	s.Destroy()
	kube.Eventually(t, "the disposable claim is deleted", func() bool { return !kube.Exists(t, s.Namespace, "persistentvolumeclaims", "disposable-data") })
	assert.Nil(t, kube.Get[corev1.PersistentVolumeClaim](t, s.Namespace, "persistentvolumeclaims", "kept-data").DeletionTimestamp)
}
