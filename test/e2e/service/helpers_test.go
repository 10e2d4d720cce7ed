//go:build e2e

// Package service_test runs the builder with the real engine, provider and cluster.
package service_test

import (
	"errors"
	"strings"
	"testing"

	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const (
	image        = pulumi.String("localhost:5000/app:1")
	missingImage = pulumi.String("localhost:5000/app:missing")
)

type builder = servicedeploy.ServiceDeployment

var tiny = podbuilder.Resources{CPURequest: "5m", MemoryRequest: "16Mi"}

// web is a service that answers with message, and stops at once.
func web(s *stack.Stack, name, message string) *builder {
	return servicedeploy.New(name, image).InNamespace(s.NS()).
		WithEnv("MESSAGE", pulumi.String(message)).WithHealthCheck("/healthz").WithDrainDelay(0)
}

func crash(b *builder) { b.WithCommand("/bin/app", "exit", "3", "0", "cannot reach the database") }

// deploying is a program that deploys each service on its own.
func deploying(services ...*builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		var all error
		for _, service := range services {
			_, err := service.Deploy(ctx)
			all = errors.Join(all, err)
		}
		return all
	}
}

func errorOf[T any](_ T, err error) error { return err }

func deployment(t *testing.T, s *stack.Stack, name string) *appsv1.Deployment {
	t.Helper()
	return kube.Get[appsv1.Deployment](t, s.Namespace, "deployments", name)
}

func clusterIP(t *testing.T, s *stack.Stack, name string) string {
	t.Helper()
	return kube.Get[corev1.Service](t, s.Namespace, "services", name).Spec.ClusterIP
}

func onlyJob(t *testing.T, s *stack.Stack) batchv1.Job {
	t.Helper()
	jobs := kube.List[batchv1.Job](t, s.Namespace, "jobs")
	require.Len(t, jobs, 1)
	return jobs[0]
}

func answer(t *testing.T, s *stack.Stack, service, path string) string {
	t.Helper()
	return strings.TrimSpace(kube.Call(t, s.Namespace, service, path))
}

// requireAnswer allows for kube-proxy, which lags behind a rollout.
func requireAnswer(t *testing.T, s *stack.Stack, service, path, want string) {
	t.Helper()
	kube.Eventually(t, service+path+" answers "+want, func() bool { return answer(t, s, service, path) == want })
}

func requireReplicas(t *testing.T, s *stack.Stack, name string, want int32) {
	t.Helper()
	live := deployment(t, s, name)
	require.Equal(t, want, *live.Spec.Replicas)
	require.Equal(t, want, live.Status.AvailableReplicas)
}

func inNamespace(s *stack.Stack) pmetav1.ObjectMetaArgs {
	return pmetav1.ObjectMetaArgs{Namespace: pulumi.String(s.Namespace)}
}
