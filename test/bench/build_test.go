//go:build e2e

package bench_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// quickstart is one of the two programs that declare the quickstart's objects.
type quickstart struct {
	name, dir string
	binary    string
	bytes     float64
	rebuilds  samples
}

// BenchmarkBuild compares the quickstart's binary, and its rebuild after an edit, with a plain program's.
func BenchmarkBuild(b *testing.B) {
	kube.Config(b)
	own := &quickstart{name: "Quickstart", dir: "../../examples/quickstart"}
	peer := &quickstart{name: "Plain program", dir: "./cmd/plainquickstart"}
	requireNoLibrary(b, peer.dir)
	own.build(b)
	peer.build(b)
	require.Equal(b, own.render(b), peer.render(b), "make cmd/plainquickstart declare what the quickstart does")
	for b.Loop() {
		own.rebuild(b)
		peer.rebuild(b)
	}

	all := table{{"Program", "Binary", "Warm rebuild"}}
	for _, q := range []*quickstart{own, peer} {
		all.add(q.name, megabytes(q.bytes), q.rebuilds.seconds())
	}
	r := report{tables: []table{all}}
	r.atMost("Quickstart: binary, to a plain program", 1.45, own.bytes/peer.bytes)
	r.atMost("Quickstart: warm rebuild, to a plain program", 1.3, own.rebuilds.median()/peer.rebuilds.median())
	r.print(b)
}

func (q *quickstart) build(b *testing.B) {
	q.binary = filepath.Join(b.TempDir(), "program")
	script{commands: [][]string{{"go", "build", "-tags", "e2e", "-o", q.binary, q.dir}}}.succeed(b)
	info, err := os.Stat(q.binary)
	require.NoError(b, err)
	q.bytes = float64(info.Size())
}

// rebuild edits main.go in an overlay, which leaves the checkout alone.
func (q *quickstart) rebuild(b *testing.B) {
	path, err := filepath.Abs(filepath.Join(q.dir, "main.go"))
	require.NoError(b, err)
	source, err := os.ReadFile(path)
	require.NoError(b, err)
	dir, edit := b.TempDir(), rand.Text()
	edited := writeFile(b, dir, "main.go", fmt.Sprintf("%s\nfunc init() { println(%q) }\n", source, edit))
	overlay := writeFile(b, dir, "overlay.json", fmt.Sprintf(`{"Replace": {%q: %q}}`, path, edited))

	result := script{commands: [][]string{{"go", "build", "-tags", "e2e", "-overlay", overlay, "-o", q.binary, q.dir}}}.succeed(b)
	q.rebuilds = append(q.rebuilds, result.seconds)
	// Outside Pulumi the program fails, but only after it has printed the edit.
	require.Contains(b, script{commands: [][]string{{q.binary}}}.run(b.Context()).output, edit)
}

var randomSuffix = regexp.MustCompile(`-[0-9a-f]{8}\b`)

// render returns the program's objects. It takes the engine, because mocks cannot run a main package.
func (q *quickstart) render(b *testing.B) string {
	dir := b.TempDir()
	newStack(b, q.binary, map[string]string{"kubernetes:renderYamlToDirectory": dir}, nil).up.succeed(b)
	paths, err := filepath.Glob(filepath.Join(dir, "*", "*.yaml"))
	require.NoError(b, err)
	require.NotEmpty(b, paths)
	var objects []*unstructured.Unstructured
	for _, path := range paths {
		document, err := os.ReadFile(path)
		require.NoError(b, err)
		objects = append(objects, withoutBookkeeping(b, randomSuffix.ReplaceAllString(string(document), "")))
	}
	return toYAML(b, objects)
}
