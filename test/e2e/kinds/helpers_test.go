//go:build e2e

// Package kinds_test runs StatefulSets, DaemonSets, ports and attached objects with the real engine, provider and cluster.
package kinds_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const (
	image      = pulumi.String("localhost:5000/app:1")
	rolledBack = "Rolled back to the last release that passed"
)

type builder = servicedeploy.ServiceDeployment

// service answers with message, and stops at once.
func service(s *stack.Stack, name, message string) *builder {
	return servicedeploy.New(name, image).InNamespace(s.NS()).
		WithEnv("MESSAGE", pulumi.String(message)).WithHealthCheck("/healthz").WithDrainDelay(0)
}

func crash(b *builder) { b.WithCommand("/bin/app", "exit", "3", "0", "cannot reach the database") }

func errorOf[T any](_ T, err error) error { return err }

func asDeployment(b *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(b.Deploy(ctx)) }
}

func asStatefulSet(b *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(b.DeployAsStatefulSet(ctx)) }
}

func asDaemonSet(b *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(b.DeployAsDaemonSet(ctx)) }
}

func inPod(t *testing.T, s *stack.Stack, pod string, command ...string) string {
	t.Helper()
	return kube.Kubectl(t, append([]string{"-n", s.Namespace, "exec", pod, "--"}, command...)...)
}

// messages has that of each pod that is not on its way out, in the order of their names.
func messages(t *testing.T, s *stack.Stack, app string) (all []string) {
	t.Helper()
	for _, pod := range kube.LivePods(t, s.Namespace, "app="+app) {
		all = append(all, inPod(t, s, pod.Name, "sh", "-c", "echo $MESSAGE"))
	}
	return all
}

func requireRefused(t *testing.T, result stack.Result, text string) {
	t.Helper()
	require.True(t, result.PreviewFailed)
	require.Contains(t, result.Text, text)
}
