package release

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
)

const requestTimeout = 15 * time.Second

// Object is the type and metadata of any object.
type Object = metav1.PartialObjectMetadata

func describe(o *Object) string { return fmt.Sprintf("%s %s/%s", o.Kind, o.Namespace, o.Name) }

func resourceOf(client dynamic.Interface, o *Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return client.Resource(resource).Namespace(o.Namespace)
}

func get[T any](ctx context.Context, client dynamic.Interface, o *Object) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := resourceOf(client, o).Get(ctx, o.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	object := new(T)
	return object, runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, object)
}

// Refusal says that an update must not go on. Any other error of a precaution only says that it could not be taken.
type Refusal struct{ error }

func refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }
