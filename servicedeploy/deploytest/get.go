package deploytest

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Get returns the one object of T's kind with that name, such as an [k8s.io/api/apps/v1.Deployment].
// Write "namespace/name" where a name alone is ambiguous, or "/name" for an object that sets no
// namespace. It fails the test if there is not exactly one. Any struct that is named after a kind
// works, for custom resources too.
//
// A secret or unknown value reads as [Masked] or [Unresolved] in a field that holds text, and
// leaves any other field unset.
func Get[T any](t testing.TB, stack *Stack, name string) *T {
	t.Helper()
	kind := kindOf[T](t)
	var matches []record
	var present []string
	for _, record := range stack.objects(kind) {
		present = append(present, record.path())
		own := record.object.GetName()
		if slices.ContainsFunc([]string{own, record.object.GetNamespace() + "/" + own}, func(own string) bool {
			return own == name || own == name+autoNameSuffix
		}) {
			matches = append(matches, record)
		}
	}
	switch len(matches) {
	case 1:
		return decode[T](t, matches[0])
	case 0:
		t.Fatalf("no %s is named %q; the program has %q", kind, name, present)
	default:
		t.Fatalf("%d objects of kind %s are named %q; write \"namespace/name\" for one of %q", len(matches), kind, name, present)
	}
	return nil
}

// All returns every object of T's kind, sorted by namespace and name.
func All[T any](t testing.TB, stack *Stack) []*T {
	t.Helper()
	var all []*T
	for _, record := range stack.objects(kindOf[T](t)) {
		all = append(all, decode[T](t, record))
	}
	return all
}

// kindOf refuses a T that would match nothing or decode to nothing, and so pass a test by mistake.
func kindOf[T any](t testing.TB) string {
	t.Helper()
	target := reflect.TypeFor[T]()
	_, isResource := any(new(T)).(pulumi.Resource)
	if target.Kind() != reflect.Struct || target.Name() == "" || isResource || target == reflect.TypeFor[unstructured.Unstructured]() {
		t.Fatalf("%s does not name a kind; use a struct from k8s.io/api, not a pointer to one or a Pulumi resource", target)
	}
	return target.Name()
}

func decode[T any](t testing.TB, r record) *T {
	t.Helper()
	typed := new(T)
	encoded, err := json.Marshal(fit(r.object.Object, reflect.TypeFor[T]()))
	if err == nil {
		err = json.Unmarshal(encoded, typed)
	}
	if err != nil {
		t.Fatalf("%s does not fit %T: %v", r.URN, *typed, err)
	}
	return typed
}

// fit returns a copy of value in which Masked and Unresolved can be decoded into target.
func fit(value any, target reflect.Type) any {
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	switch node := value.(type) {
	case string:
		switch {
		case node != Masked && node != Unresolved, target.Kind() == reflect.String, target.Kind() == reflect.Interface:
		case target == reflect.TypeFor[[]byte]():
			return []byte(node)
		default:
			return nil
		}
	case []any:
		if target.Kind() == reflect.Slice {
			items := make([]any, len(node))
			for i, item := range node {
				items[i] = fit(item, target.Elem())
			}
			return items
		}
	case map[string]any:
		entries := make(map[string]any, len(node))
		for key, entry := range node {
			entries[key] = fit(entry, entryType(target, key))
		}
		return entries
	}
	return value
}

// entryType returns the type that JSON decodes the entry of that key into.
func entryType(target reflect.Type, key string) reflect.Type {
	if target.Kind() == reflect.Map {
		return target.Elem()
	}
	if target.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(target) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == key || name == "" && !field.Anonymous && strings.EqualFold(field.Name, key) {
				return field.Type
			}
		}
	}
	return reflect.TypeFor[any]()
}
