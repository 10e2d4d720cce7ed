package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Objects reads and writes one resource in one namespace. A call takes at most
// a minute and is not retried. Test its error with apierrors.IsNotFound and the like.
type Objects[T any] struct {
	cluster   *Cluster
	resource  Resource[T]
	namespace string
	dryRun    bool
}

// DryRun returns objects whose patches are checked and not stored, if dry is true.
func (o Objects[T]) DryRun(dry bool) Objects[T] {
	o.dryRun = dry
	return o
}

// In returns the resource's objects in a namespace.
func (r Resource[T]) In(c *Cluster, namespace string) Objects[T] {
	return Objects[T]{cluster: c, resource: r, namespace: namespace}
}

func (o Objects[T]) Get(ctx context.Context, name string) (*T, error) {
	return o.do(ctx, Request{Name: name})
}

// List returns the objects that have all these labels.
func (o Objects[T]) List(ctx context.Context, with labels.Set) ([]T, error) {
	var list struct{ Items []T }
	err := o.send(ctx, Request{Query: url.Values{"labelSelector": {with.String()}}}, &list)
	return list.Items, err
}

func (o Objects[T]) Create(ctx context.Context, object *T, manager string) (*T, error) {
	return o.do(ctx, Request{method: http.MethodPost, body: object, Query: url.Values{"fieldManager": {manager}}})
}

// Patch sends a merge patch or a JSON patch: a json.RawMessage, or any value to marshal.
func (o Objects[T]) Patch(ctx context.Context, name string, how types.PatchType, patch any, manager string) (*T, error) {
	query := url.Values{"fieldManager": {manager}}
	if o.dryRun {
		query.Set("dryRun", metav1.DryRunAll)
	}
	return o.do(ctx, Request{method: http.MethodPatch, Name: name, body: patch, patch: how, Query: query})
}

// Apply makes manager an owner of the fields in partial, which needs apiVersion and
// kind. Pass a map or a json.RawMessage: a T would also claim its zero values.
func (o Objects[T]) Apply(ctx context.Context, name string, partial any, manager string, force bool) (*T, error) {
	query := url.Values{"fieldManager": {manager}, "force": {strconv.FormatBool(force)}}
	return o.do(ctx, Request{method: http.MethodPatch, Name: name, body: partial, patch: types.ApplyPatchType, Query: query})
}

// Delete fails with a conflict if the object has another UID. Its dependents go in the background.
func (o Objects[T]) Delete(ctx context.Context, name string, uid types.UID) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return o.send(ctx, Request{method: http.MethodDelete, Name: name, body: options}, &struct{}{})
}

func (o Objects[T]) do(ctx context.Context, r Request) (*T, error) {
	object := new(T)
	if err := o.send(ctx, r, object); err != nil {
		return nil, err
	}
	return object, nil
}

func (o Objects[T]) send(ctx context.Context, r Request, into any) error {
	r.Resource, r.Namespace = o.resource.GVR(), o.namespace
	if r.Name == "" && !r.Query.Has("labelSelector") && r.method != http.MethodPost {
		// The request would be about the whole collection.
		return fmt.Errorf("cannot %s: the object's name is empty", r)
	}
	return o.cluster.Use(func(conn *Connection) error { return conn.Do(ctx, r, into) })
}
