//go:build e2e

package examples

import (
	"bufio"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// overlayScript covers the module cache $1 with a layer in $2, and keeps it until its input closes.
const overlayScript = `
mount -t tmpfs tmpfs "$2"
mkdir "$2/upper" "$2/work"
mount -t overlay overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" "$1"
echo mounted
exec cat`

// privateModCache returns a prefix for commands whose writes to the module cache end with the test,
// so that no made-up version of this module outlives it. Another GOMODCACHE would do that too, but
// the path is part of the build cache's keys, and the Kubernetes SDK takes minutes to compile.
func privateModCache(t *testing.T, modCache string) []string {
	t.Helper()
	holder := exec.Command("unshare", "--mount", "--propagation", "private", "sh", "-ec", overlayScript, "sh", modCache, t.TempDir())
	var stderr strings.Builder
	holder.Stderr = &stderr
	stdin, err := holder.StdinPipe()
	require.NoError(t, err)
	stdout, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	t.Cleanup(func() {
		require.NoError(t, stdin.Close())
		require.NoError(t, holder.Wait(), "covering the module cache: %s", &stderr)
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err, "the module cache is not covered")
	return []string{"nsenter", "--mount", "--target", strconv.Itoa(holder.Process.Pid)}
}
