//go:build e2e

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// checkout is relative to this package, where its tests run.
const checkout = "../../.."

// newProject makes a stack that runs binary under a copy of the checkout's projectFile. The copy
// keeps the stack's settings out of the checkout.
func newProject(t *testing.T, projectFile, binary string) *stack.Stack {
	t.Helper()
	var project map[string]any
	require.NoError(t, yaml.Unmarshal(read(t, checkout, projectFile), &project))
	require.Equal(t, "go", project["runtime"])
	project["runtime"] = map[string]any{"name": "go", "options": map[string]any{"binary": binary}}
	delete(project, "main")
	content, err := yaml.Marshal(project)
	require.NoError(t, err)
	dir := t.TempDir()
	write(t, content, dir, "Pulumi.yaml")

	s := stack.New(t)
	s.Auto, err = auto.NewStackLocalSource(t.Context(), "test", dir, auto.EnvVars(s.Auto.Workspace().GetEnvVars()))
	require.NoError(t, err)
	return s
}

// run returns the standard output of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return content
}

func write(t *testing.T, content []byte, path ...string) {
	t.Helper()
	name := filepath.Join(path...)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, content, 0o644))
}
