package deploytest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// Stack is what a program registered.
type Stack struct {
	records  []record
	warnings []string
	outputs  map[string]string
}

// Resource is a registered resource of any provider, or a component.
type Resource struct {
	URN, Type, Name string
	// Parent is the parent's URN.
	Parent string
	// Provider refers to its explicit provider. It is empty for the default one.
	Provider string
	// Dependencies are the URNs that it waits for, sorted.
	Dependencies []string
}

// Resources returns everything that was registered, sorted by URN.
func (s *Stack) Resources() []Resource {
	resources := make([]Resource, len(s.records))
	for i, record := range s.records {
		resources[i] = record.Resource
	}
	return resources
}

// Warnings returns the warnings that the program logged, in order.
func (s *Stack) Warnings() []string { return slices.Clone(s.warnings) }

// Output returns a stack output: a string as it is, and anything else as JSON. It fails the test
// if the program exported nothing under that name.
func (s *Stack) Output(t testing.TB, name string) string {
	t.Helper()
	text, ok := s.outputs[name]
	if !ok {
		t.Fatalf("the program exports no %q", name)
	}
	return text
}

// checkURNs refuses what the engine would, and Pulumi's mocks do not.
func (s *Stack) checkURNs() error {
	for i := 1; i < len(s.records); i++ {
		if s.records[i].URN == s.records[i-1].URN {
			return fmt.Errorf("deploytest: two resources have the URN %s; rename one", s.records[i].URN)
		}
	}
	return nil
}

// objects returns the Kubernetes objects of a kind, or of every kind, by kind, namespace and name.
func (s *Stack) objects(kind string) []record {
	var found []record
	for _, record := range s.records {
		if record.object != nil && (kind == "" || record.object.GetKind() == kind) {
			found = append(found, record)
		}
	}
	slices.SortStableFunc(found, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.object.GetKind(), b.object.GetKind()), cmp.Compare(a.path(), b.path()))
	})
	return found
}

func (r record) path() string {
	return strings.TrimPrefix(r.object.GetNamespace()+"/"+r.object.GetName(), "/")
}

// YAML returns the Kubernetes objects as one stream of documents, the same on every run.
func (s *Stack) YAML() string {
	var documents []string
	for _, record := range s.objects("") {
		document, err := yaml.Marshal(record.object.Object)
		if err != nil {
			document = fmt.Appendf(nil, "# %s cannot be shown: %v\n", record.URN, err)
		}
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n")
}

// Get returns the one object of T's kind with that name, such as an [k8s.io/api/apps/v1.Deployment].
// Write "namespace/name" where a name alone is ambiguous. It fails the test if there is not
// exactly one. Any struct that is named after a kind works, for custom resources too.
func Get[T any](t testing.TB, stack *Stack, name string) *T {
	t.Helper()
	kind := reflect.TypeFor[T]().Name()
	var matches []record
	var present []string
	for _, record := range stack.objects(kind) {
		present = append(present, record.path())
		if slices.ContainsFunc([]string{record.object.GetName(), record.path()}, func(own string) bool {
			return own == name || own == name+autoNameSuffix
		}) {
			matches = append(matches, record)
		}
	}
	if len(matches) != 1 {
		t.Fatalf("%d objects of kind %s are named %q; the program has %q", len(matches), kind, name, present)
		return nil
	}
	return decode[T](t, matches[0])
}

// All returns every object of T's kind, sorted by namespace and name.
func All[T any](t testing.TB, stack *Stack) []*T {
	t.Helper()
	var all []*T
	for _, record := range stack.objects(reflect.TypeFor[T]().Name()) {
		all = append(all, decode[T](t, record))
	}
	return all
}

func decode[T any](t testing.TB, r record) *T {
	t.Helper()
	object := r.object.DeepCopy()
	if object.GetKind() == "Secret" {
		encodeStandIns(object)
	}
	typed := new(T)
	encoded, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(encoded, typed)
	}
	// An unknown value that is not text leaves its field unset.
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!mismatch || !r.partial) {
		t.Fatalf("%s does not fit %T: %v", r.URN, typed, err)
	}
	return typed
}

// encodeStandIns makes the stand-ins in a Secret's data survive being decoded from base64.
func encodeStandIns(secret *unstructured.Unstructured) {
	data, _ := secret.Object["data"].(map[string]any)
	for key, value := range data {
		if text, _ := value.(string); text == Masked || text == Unresolved {
			data[key] = []byte(text)
		}
	}
}
