package deploytest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// Stack is what a program registered. A nil Stack is empty.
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

func (s *Stack) orEmpty() *Stack { return cmp.Or(s, &Stack{}) }

// Resources returns everything that was registered, sorted by URN.
func (s *Stack) Resources() []Resource {
	var resources []Resource
	for _, record := range s.orEmpty().records {
		record.Dependencies = slices.Clone(record.Dependencies)
		resources = append(resources, record.Resource)
	}
	return resources
}

// Warnings returns the warnings that the program logged, in order.
func (s *Stack) Warnings() []string { return slices.Clone(s.orEmpty().warnings) }

// Output returns a stack output: a string as it is, and anything else as JSON. It fails the test
// if the program exported nothing under that name.
func (s *Stack) Output(t testing.TB, name string) string {
	t.Helper()
	outputs := s.orEmpty().outputs
	text, ok := outputs[name]
	if !ok {
		t.Fatalf("the program exports no %q; it exports %q", name, slices.Sorted(maps.Keys(outputs)))
	}
	return text
}

// checkURNs refuses what the engine would, and Pulumi's mocks do not.
func (s *Stack) checkURNs() error {
	for i := 1; i < len(s.records); i++ {
		if s.records[i].URN == s.records[i-1].URN {
			return fmt.Errorf("deploytest: two resources have the URN %s; "+
				"rename one, or put a copy of an application in a servicedeploy.NewScope", s.records[i].URN)
		}
	}
	return nil
}

// objects returns the Kubernetes objects of a kind, or of every kind, by kind, namespace and name.
func (s *Stack) objects(kind string) []record {
	var found []record
	for _, record := range s.orEmpty().records {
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
