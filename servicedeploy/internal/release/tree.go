package release

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
)

// Tree is an object as decoded JSON.
type Tree = map[string]any

// Object is the type and metadata of any object.
type Object = metav1.PartialObjectMetadata

// decode returns tree as a T. An object that names no namespace is in the default one.
func decode[T any](tree Tree) (*T, error) {
	encoded, err := json.Marshal(tree)
	object := new(T)
	if err == nil {
		err = json.Unmarshal(encoded, object)
	}
	if placed, ok := any(object).(metav1.Object); ok && placed.GetNamespace() == "" {
		placed.SetNamespace(metav1.NamespaceDefault)
	}
	return object, err
}

func describe(o *Object) string { return fmt.Sprintf("%s %s/%s", o.Kind, o.Namespace, o.Name) }

// alike returns the objects of o's kind and namespace.
func alike[T any](s Session, o *Object) cluster.Objects[T] {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return cluster.Resource[T](resource).In(s.Cluster, o.Namespace)
}

// Mutated reports whether something like a webhook changed the spec that was sent.
func (w Write) Mutated() bool { return !covers(w.Stored["spec"], w.Sent["spec"]) }

// covers reports whether kept has everything that was sent, comparing lists by position as the provider does.
func covers(kept, sent any) bool {
	switch sent := sent.(type) {
	case Tree:
		entries, _ := kept.(Tree)
		for key, entry := range sent {
			if !covers(entries[key], entry) {
				return false
			}
		}
		return true
	case []any:
		items, _ := kept.([]any)
		return len(items) >= len(sent) && slices.EqualFunc(items[:len(sent)], sent, covers)
	default:
		return sent == nil || kept == sent || kept == nil && reflect.ValueOf(sent).IsZero()
	}
}
