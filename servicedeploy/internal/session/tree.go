package session

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
)

// Tree is an object as decoded JSON.
type Tree = map[string]any

// Object is the type and metadata of any object.
type Object = metav1.PartialObjectMetadata

// Decode returns tree as a T. An object that names no namespace is in the default one.
func Decode[T any](tree Tree) (*T, error) {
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

// Describe names an object in a message.
func Describe(o *Object) string { return fmt.Sprintf("%s %s/%s", o.Kind, o.Namespace, o.Name) }

// Alike returns the objects of o's kind and namespace.
func Alike[T any](s Session, o *Object) cluster.Objects[T] {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return cluster.Resource[T](resource).In(s.Cluster, o.Namespace)
}
