//go:build e2e

// Package release upgrades a stack from an earlier release of the library to this checkout.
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

// firstFormat is the last release that stored format 1.
const firstFormat = "fd57987"

// Old is a release that users' stacks may come from.
type Old struct {
	Commit string
	// Format is that of what it stores.
	Format int
}

// FromEach runs test, in parallel, for the last release of each stored format.
func FromEach(t *testing.T, test func(*testing.T, Old)) {
	t.Helper()
	last, err := os.ReadFile(filepath.Join(checkout(t), "test", "last-release"))
	require.NoError(t, err)
	// Add a release here when test/last-release moves on to one with a newer format.
	for _, old := range []Old{{firstFormat, 1}, {strings.TrimSpace(string(last)), 2}} {
		t.Run(old.Commit[:len(firstFormat)], func(t *testing.T) {
			t.Parallel()
			test(t, old)
		})
	}
}

// Build compiles the program in dir as it was in that release.
func (o Old) Build(t testing.TB, dir string) string {
	t.Helper()
	return build(t, o.files(t), "./"+dir)
}

// BuildWithLibrary compiles this checkout's program in dir against the library of that release.
func (o Old) BuildWithLibrary(t testing.TB, dir string) string {
	t.Helper()
	// Files that are named one by one take their imports from the module that the build runs in.
	files, err := filepath.Glob(filepath.Join(checkout(t), dir, "*.go"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return build(t, o.files(t), files...)
}

func build(t testing.TB, module string, program ...string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "program")
	// One at a time, also across test packages, so that only the first compiles the library.
	run(t, module, "flock", append([]string{module, "go", "build", "-tags", "e2e", "-buildvcs=false", "-ldflags=-s -w", "-o", binary},
		program...)...)
	return binary
}

func checkout(t testing.TB) string {
	t.Helper()
	return filepath.Dir(run(t, "", "go", "env", "GOMOD"))
}

// files returns a folder with the release's files. The folder lasts as long as the cluster, because Go
// compiles a package again when its path changes.
func (o Old) files(t testing.TB) string {
	t.Helper()
	kube.Config(t) // It fails outside the lab.
	root, lab := checkout(t), os.Getenv("SERVICEDEPLOY_LAB")
	dir := filepath.Join(lab, "release-"+o.Commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}

	archive := filepath.Join(t.TempDir(), "release.tar")
	run(t, root, "git", "archive", "--output", archive, o.Commit)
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
