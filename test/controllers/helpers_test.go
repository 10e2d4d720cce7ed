//go:build e2e

// Package controllers_test runs services beside a real metrics server, ingress controller and gateway.
package controllers_test

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// nodeIP is the lab's node, where the tests and these controllers run.
const nodeIP = "10.200.0.1"

type builder = servicedeploy.ServiceDeployment

func web(s *stack.Stack, message string) *builder {
	return servicedeploy.New("web", pulumi.String("localhost:5000/app:1")).InNamespace(s.NS()).
		WithEnv("MESSAGE", pulumi.String(message)).WithHealthCheck("/healthz")
}

// start runs one of the lab's programs until the test ends, and shows the end of its output after a failure.
func start(t *testing.T, program string, args ...string) {
	t.Helper()
	kube.Config(t)
	var output bytes.Buffer
	process := exec.CommandContext(t.Context(), program, args...)
	process.Stdout, process.Stderr = &output, &output
	require.NoError(t, process.Start(), "install it with `test/lab/lab setup metrics traefik`")
	t.Cleanup(func() {
		_ = process.Wait() // It was killed.
		if t.Failed() {
			t.Logf("%s ended with:\n%s", program, output.Bytes()[max(output.Len()-3000, 0):])
		}
	})
}
