//go:build e2e

package service_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/arbitrary"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func TestTheAPIServerAcceptsWhatTheBuilderDoes(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	config := kube.Config(t)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	require.NoError(t, err)

	const seeds = 1500
	accepted, kinds := 0, map[string]int{}
	for seed := range seeds {
		program, err := deploytest.Try(arbitrary.Program(namespace).Example(seed))
		if err != nil {
			continue
		}
		accepted++
		for document := range strings.SplitSeq(program.YAML(), "\n---\n") {
			var object unstructured.Unstructured
			require.NoError(t, yaml.Unmarshal([]byte(document), &object))
			kinds[object.GetKind()]++
			_, err := client.Resource(resourceOf(&object)).Namespace(namespace).
				Apply(t.Context(), object.GetName(), &object, metav1.ApplyOptions{FieldManager: "test", DryRun: []string{metav1.DryRunAll}})
			if err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	}
	t.Logf("the builder accepted %d of %d programs: %v", accepted, seeds, kinds)
	require.InDelta(t, 0.5, float64(accepted)/seeds, 0.35, "the programs must fall on both sides")
	require.Len(t, kinds, 14, "every kind must be drawn")
}

func resourceOf(object *unstructured.Unstructured) schema.GroupVersionResource {
	plural := strings.NewReplacer("policys", "policies", "sss", "sses").Replace(strings.ToLower(object.GetKind()) + "s")
	return object.GroupVersionKind().GroupVersion().WithResource(plural)
}
