//go:build e2e

// Package release upgrades a stack from the last release of the library to this checkout.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// BuildCheckout compiles the program in dir, which is relative to the checkout, and returns the binary.
func BuildCheckout(t testing.TB, dir string) string {
	t.Helper()
	return build(t, checkout(t), "./"+dir)
}

// BuildLast compiles the program in dir as it was in the last release.
func BuildLast(t testing.TB, dir string) string {
	t.Helper()
	return build(t, lastRelease(t), "./"+dir)
}

// BuildWithLastLibrary compiles this checkout's program in dir against the library of the last release.
func BuildWithLastLibrary(t testing.TB, dir string) string {
	t.Helper()
	// Files that are named one by one take their imports from the module that the build runs in.
	files, err := filepath.Glob(filepath.Join(checkout(t), dir, "*.go"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return build(t, lastRelease(t), files...)
}

func build(t testing.TB, module string, program ...string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "program")
	// One at a time, also across test packages, so that only the first compiles the library.
	run(t, module, "flock", append([]string{module, "go", "build", "-tags", "e2e", "-buildvcs=false", "-ldflags=-s -w", "-o", binary}, program...)...)
	return binary
}

func checkout(t testing.TB) string {
	t.Helper()
	return filepath.Dir(run(t, "", "go", "env", "GOMOD"))
}

// lastRelease returns a folder with the files of the commit that test/last-release names. The folder
// lasts as long as the cluster, because Go compiles a package again when its path changes.
func lastRelease(t testing.TB) string {
	t.Helper()
	kube.Config(t) // It fails outside the lab.
	root, lab := checkout(t), os.Getenv("SERVICEDEPLOY_LAB")
	named, err := os.ReadFile(filepath.Join(root, "test", "last-release"))
	require.NoError(t, err)
	commit := strings.TrimSpace(string(named))
	dir := filepath.Join(lab, "release-"+commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}

	archive := filepath.Join(t.TempDir(), "release.tar")
	run(t, root, "git", "archive", "--output", archive, commit)
	unpacked, err := os.MkdirTemp(lab, "unpacking-")
	require.NoError(t, err)
	run(t, unpacked, "tar", "--extract", "--file", archive)
	if err := os.Rename(unpacked, dir); err != nil {
		require.DirExists(t, dir, "another test was not first either: %v", err)
	}
	return dir
}

func run(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, &stderr)
	return strings.TrimSpace(string(out))
}
