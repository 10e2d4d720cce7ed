//go:build e2e

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"
)

// toolModule matches the modules of the programs that develop and test this library.
var toolModule = regexp.MustCompile(
	`pulumi/pulumi/pkg|pulumi-language-|pulumi-kubernetes/provider|helm\.sh|golangci|honnef\.co|apidiff|gateway-api`)

func TestAsADependency(t *testing.T) {
	t.Parallel()
	modCache := run(t, exec.CommandContext(t.Context(), "go", "env", "GOMODCACHE"))
	// The lab has no network, and this directory has the layout of a proxy.
	dependencies := "file://" + filepath.Join(modCache, "cache", "download")
	library := newRelease(t)
	// Unlike a build, `go get` reads the whole module graph, and the imports of every platform.
	out, err := exec.CommandContext(t.Context(), "go", "-C", library.dir, "mod", "download").CombinedOutput()
	require.NoError(t, err, "run `go mod download` outside the lab first\n%s", out)
	// Its requirements are in each user's module graph, whether or not their go.mod lists them.
	requirePlainModule(t, library.dir)

	// One after the other, so that the second finds the library compiled.
	for _, source := range []struct {
		name    string
		publish func(t *testing.T, dependencies string) []string
	}{{"git", library.publishToGit}, {"zip", library.publishToProxy}} {
		t.Run(source.name, func(t *testing.T) {
			env := slices.Concat(os.Environ(), source.publish(t, dependencies), []string{"GOSUMDB=off", "GOWORK=off"})
			enter, dir := privateModCache(t, modCache), t.TempDir()
			goCommand := func(args ...string) string {
				t.Helper()
				cmd := exec.CommandContext(t.Context(), enter[0], slices.Concat(enter[1:], []string{"go", "-C", dir}, args)...)
				cmd.Env = env
				t.Log("go", strings.Join(args, " "))
				return run(t, cmd)
			}

			goCommand("mod", "init", "example.com/shop")
			goCommand("get", modulePath)
			write(t, read(t, library.dir, "examples/quickstart/main.go"), dir, "main.go")
			// `go mod tidy` would also want what the dependencies' own tests import.
			goCommand("get", ".")
			goCommand("build", "-o", "shop")

			assert.Equal(t, library.version, goCommand("list", "-m", "-f", "{{.Version}}", modulePath))
			assert.NoDirExists(t, filepath.Join(modCache, modulePath+"@"+library.version), "the made-up release reached the real module cache")
			requirePlainModule(t, dir)
			s := newQuickstart(t)
			s.UseBinary(filepath.Join(dir, "shop"))
			requireQuickstartDeploys(t, s, s.Namespace)
		})
	}
}

func requirePlainModule(t *testing.T, dir string) {
	t.Helper()
	file, err := modfile.Parse("go.mod", read(t, dir, "go.mod"), nil)
	require.NoError(t, err)
	name := file.Module.Mod.Path
	assert.Empty(t, file.Replace, "%s has a replace line", name)
	assert.Empty(t, file.Tool, "%s has a tool line", name)
	require.NotEmpty(t, file.Require, name)
	for _, required := range file.Require {
		assert.NotRegexp(t, toolModule, required.Mod.Path, "%s requires a tool", name)
	}
}
