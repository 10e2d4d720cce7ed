package registered

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"sigs.k8s.io/yaml"
)

// omitted are the fields of a request that are shown in another way, or that describe the SDK or the
// place of the call. Any other field is shown, so a newly used option cannot go unnoticed.
var omitted = []string{
	"type", "name", "object", "sourcePosition", "stackTrace", "parentStackTraceHandle",
	"acceptSecrets", "acceptResources", "acceptsByteString", "aliasSpecs", "supportsPartialValues", "supportsResultReporting",
	"usesOutputValues",
}

// YAML shows the inputs, dependencies and options of each resource, the same on every run.
func YAML(t testing.TB, resources []Resource) string {
	t.Helper()
	var documents []string
	for _, r := range resources {
		fields := options(t, r)
		fields["inputs"] = r.Inputs.MapRepl(nil, showSecret)
		document, err := yaml.Marshal(fields)
		require.NoError(t, err)
		documents = append(documents, "# "+r.ID+"\n"+string(document))
	}
	return strings.Join(documents, "---\n")
}

func options(t testing.TB, r Resource) (fields map[string]any) {
	t.Helper()
	encoded, err := protojson.Marshal(r.request)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(string(encoded), "urn:pulumi:"+stack+"::"+project+"::", "")), &fields))
	for _, field := range omitted {
		delete(fields, field)
	}
	sortTexts(fields["dependencies"])
	byProperty, _ := fields["propertyDependencies"].(map[string]any)
	for property, dependencies := range byProperty {
		urns := dependencies.(map[string]any)["urns"]
		sortTexts(urns)
		byProperty[property] = urns
	}
	maps.DeleteFunc(byProperty, func(_ string, urns any) bool { return urns == nil })
	// A hook's name means nothing after its update, so only the moments that have one are shown.
	if hooks, _ := fields["hooks"].(map[string]any); len(hooks) > 0 {
		fields["hooks"] = slices.Sorted(maps.Keys(hooks))
	}
	maps.DeleteFunc(fields, func(_ string, value any) bool {
		entries, isMap := value.(map[string]any)
		return isMap && len(entries) == 0
	})
	return fields
}

func sortTexts(list any) {
	texts, _ := list.([]any)
	slices.SortFunc(texts, func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
}

func showSecret(value resource.PropertyValue) (any, bool) {
	if !value.IsSecret() {
		return nil, false
	}
	return map[string]any{"(secret)": value.SecretValue().Element.MapRepl(nil, showSecret)}, true
}
