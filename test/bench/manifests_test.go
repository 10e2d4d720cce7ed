package bench_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/library"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/plain"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
)

const documentSeparator = "---\n"

func withLibrary(s scenario.Scenario) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return library.Deploy(ctx, s) }
}

func withPlain(s scenario.Scenario, tuned bool) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return plain.Deploy(ctx, s, tuned) }
}

// manifests returns the objects that program declares, without their bookkeeping.
func manifests(t testing.TB, program pulumi.RunFunc) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(deploytest.Run(t, program).YAML(), documentSeparator) {
		objects = append(objects, withoutBookkeeping(t, document))
	}
	return objects
}

// withoutBookkeeping parses an object, and drops the annotations that only Pulumi and the gate read.
func withoutBookkeeping(t testing.TB, document string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(document), object))
	annotations := object.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "pulumi.com/") || strings.HasPrefix(key, "servicedeploy/")
	})
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
	return object
}

func toYAML(t testing.TB, objects []*unstructured.Unstructured) string {
	var documents []string
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		require.NoError(t, err)
		documents = append(documents, string(document))
	}
	return strings.Join(documents, documentSeparator)
}

func requireSameObjects(t testing.TB, s scenario.Scenario, tuned bool) {
	require.Equal(t, toYAML(t, manifests(t, withLibrary(s))), toYAML(t, manifests(t, withPlain(s, tuned))),
		"make test/bench/plain declare what the library does")
}

// The benchmarks check this too, but CI does not run them.
func TestPlainProgramDeclaresTheLibrarysObjects(t *testing.T) {
	s := scenario.Healthy(2)
	s.Namespace = "shop"
	requireSameObjects(t, s, false)
	requireSameObjects(t, s, true)
}
