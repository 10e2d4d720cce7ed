//go:build e2e

package service_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

const namespaceVariable = "INTERRUPTED_PROGRAM_NAMESPACE"

// TestMain lets the test binary be a Pulumi program, for a test that needs it in its own process.
func TestMain(m *testing.M) {
	if namespace := os.Getenv(namespaceVariable); namespace != "" {
		pulumi.Run(deploying(servicedeploy.New("stuck", image).InNamespace(pulumi.String(namespace)).
			WithNodeSelector(map[string]string{"gpu": "yes"})))
		return
	}
	os.Exit(m.Run())
}

type lockedBuffer struct {
	sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) has(text string) bool {
	b.Lock()
	defer b.Unlock()
	return bytes.Contains(b.buffer.Bytes(), []byte(text))
}

func TestCtrlCEndsTheWaitAndTheNextUpdateWaitsAgain(t *testing.T) {
	t.Parallel()
	namespace, directory := kube.Namespace(t), t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	project := fmt.Appendf(nil, "name: interrupted\nruntime: {name: go, options: {binary: %q}}\n", self)
	require.NoError(t, os.WriteFile(filepath.Join(directory, "Pulumi.yaml"), project, 0o600))
	cli := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "pulumi", args...)
		command.Dir, command.Env = directory, append(os.Environ(), namespaceVariable+"="+namespace, "PULUMI_BACKEND_URL=file://"+directory)
		return command
	}
	require.NoError(t, cli("stack", "init", "test").Run())

	for range 2 {
		var output lockedBuffer
		up := cli("up", "--yes")
		up.Stdout, up.Stderr = &output, &output
		require.NoError(t, up.Start())
		ended := make(chan error, 1)
		go func() { ended <- up.Wait() }()
		kube.Eventually(t, "the status line names the problem", func() bool { return output.has("Unschedulable") })
		require.NoError(t, up.Process.Signal(os.Interrupt))
		// Far sooner than the gate's ten minutes.
		kube.Eventually(t, "the update ends", func() bool { return len(ended) > 0 })
		require.Error(t, <-ended)
		require.True(t, output.has("The next `pulumi up` waits again"), "%s", &output.buffer)
		require.False(t, output.has("pending operations"), "the interrupted update left the state unclean")
	}
}
