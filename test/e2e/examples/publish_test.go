//go:build e2e

package examples

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/zip"
)

const modulePath = "github.com/pulumiservicedeploy/pulumi-servicedeploy"

// madeUpRelease is a made-up version of this module.
type madeUpRelease struct {
	version, dir string
}

// newRelease copies the tracked files as they are now, so the test covers uncommitted edits and
// needs no history.
func newRelease(t *testing.T) madeUpRelease {
	t.Helper()
	dir := t.TempDir()
	names := run(t, exec.CommandContext(t.Context(), "git", "-C", checkout, "ls-files", "-z"))
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // Its deletion is not committed yet.
		}
		require.NoError(t, err)
		write(t, content, dir, name)
	}
	// Go's build cache trusts a version never to change, so other files need another version.
	hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	require.NoError(t, err)
	return madeUpRelease{version: fmt.Sprintf("v0.999.0-x%.12x", hash), dir: dir}
}

// publishToGit makes the release a repository, and returns the environment that fetches the module from it.
func (r madeUpRelease) publishToGit(t *testing.T, dependencies string) []string {
	t.Helper()
	isolated := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	for _, args := range [][]string{
		{"init"},
		{"add", "--force", "."},
		{"-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", "Release"},
		{"tag", r.version},
	} {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Env = r.dir, append([]string{"PATH=" + os.Getenv("PATH")}, isolated...)
		run(t, cmd)
	}
	return append(isolated,
		"GOPROXY="+dependencies, "GOPRIVATE="+modulePath, "GONOPROXY="+modulePath, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+r.dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+modulePath,
	)
}

// publishToProxy zips the release by a module proxy's rules, and returns the environment that fetches the zip.
func (r madeUpRelease) publishToProxy(t *testing.T, dependencies string) []string {
	t.Helper()
	var archive bytes.Buffer
	require.NoError(t, zip.CreateFromDir(&archive, module.Version{Path: modulePath, Version: r.version}, r.dir))
	proxy := t.TempDir()
	for name, content := range map[string][]byte{
		"list":              []byte(r.version + "\n"),
		r.version + ".info": fmt.Appendf(nil, `{"Version": %q}`, r.version),
		r.version + ".mod":  read(t, r.dir, "go.mod"),
		r.version + ".zip":  archive.Bytes(),
	} {
		write(t, content, proxy, modulePath, "@v", name)
	}
	return []string{"GOPROXY=file://" + proxy + "," + dependencies, "GONOPROXY=none"}
}
