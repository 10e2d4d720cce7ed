//go:build e2e

// Package nodes_test runs services on several real nodes, which are drained and lost.
package nodes_test

import (
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

type builder = servicedeploy.ServiceDeployment

func onNodes(t *testing.T, count int) (*stack.Stack, *kube.Pool) {
	t.Helper()
	s := stack.New(t)
	return s, kube.AddNodes(t, s.Namespace, count)
}

// service answers with message.
func service(s *stack.Stack, name, message string) *builder {
	return servicedeploy.New(name, pulumi.String("localhost:5000/app:1")).InNamespace(s.NS()).
		WithEnv("MESSAGE", pulumi.String(message)).WithHealthCheck("/healthz")
}

func deploying(services ...*builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		for _, service := range services {
			if _, err := service.Deploy(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// upWhile runs an update, and disturb beside it.
func upWhile(s *stack.Stack, program pulumi.RunFunc, disturb func()) (result stack.Result, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = s.TryUp(program)
	}()
	defer func() { <-done }()
	disturb()
	return
}

func messageOf(pod corev1.Pod) string {
	env := pod.Spec.Containers[0].Env
	return env[slices.IndexFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == "MESSAGE" })].Value
}

// readiness is nil unless the pod is ready.
func readiness(pod corev1.Pod) *corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return &condition
		}
	}
	return nil
}
