package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Objects reads and writes one resource in one namespace. A call rides out a 429, a 5xx or a lost connection, and
// ends with an InfrastructureError if those last. Test any other error with apierrors.IsNotFound and the like.
//
// If only the answer was lost, a patch that names a resourceVersion fails with a conflict, as if someone else had
// been faster. Its caller reads the object again, and finds nothing left to do.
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
	return o.send(ctx, Request{Name: name})
}

// List returns the objects that have all these labels.
func (o Objects[T]) List(ctx context.Context, with labels.Set) ([]T, error) {
	return o.Select(ctx, with.String())
}

// Select returns the objects that match a label selector, written as for kubectl.
func (o Objects[T]) Select(ctx context.Context, selector string) ([]T, error) {
	var list struct{ Items []T }
	_, err := o.exchange(ctx, Request{Query: url.Values{"labelSelector": {selector}}}, &list)
	return list.Items, err
}

// Patch sends a merge patch or a JSON patch: a json.RawMessage, or any value to marshal. A JSON patch must set the
// resourceVersion, because a repeat could otherwise add or remove a second entry of a list.
func (o Objects[T]) Patch(ctx context.Context, name string, how types.PatchType, patch any, manager string) (*T, error) {
	r := Request{method: http.MethodPatch, Name: name, body: patch, patch: how, Query: url.Values{"fieldManager": {manager}}}
	if how == types.JSONPatchType && !setsVersion(patch) {
		return nil, fmt.Errorf("cannot %s %s: the JSON patch does not set the resourceVersion", r.method, name)
	}
	object := new(T)
	repeated, err := o.exchange(ctx, r, object)
	switch {
	case err == nil:
		return object, nil
	case repeated && how == types.JSONPatchType && Code(err) == http.StatusUnprocessableEntity:
		// The server tries the paths before it compares versions, and an earlier attempt may have removed one.
		return nil, apierrors.NewConflict(o.resource.GVR().GroupResource(), name, err)
	default:
		return nil, err
	}
}

func setsVersion(patch any) bool {
	type operation struct{ Path string }
	var operations []operation
	return convert(patch, &operations) == nil && slices.Contains(operations, operation{"/metadata/resourceVersion"})
}

// Apply makes manager an owner of the fields in partial, which needs apiVersion and
// kind. Pass a map or a json.RawMessage: a T would also claim its zero values.
func (o Objects[T]) Apply(ctx context.Context, name string, partial any, manager string, force bool) (*T, error) {
	query := url.Values{"fieldManager": {manager}, "force": {strconv.FormatBool(force)}}
	return o.send(ctx, Request{method: http.MethodPatch, Name: name, body: partial, patch: types.ApplyPatchType, Query: query})
}

// Delete fails with a conflict if the object has another UID. Its dependents go in the background.
func (o Objects[T]) Delete(ctx context.Context, name string, uid types.UID) error {
	return o.DeleteWithin(ctx, name, uid, nil)
}

// DeleteWithin is Delete with a grace period in seconds. Nil stands for the object's own.
func (o Objects[T]) DeleteWithin(ctx context.Context, name string, uid types.UID, grace *int64) error {
	options := metav1.NewPreconditionDeleteOptions(string(uid))
	options.PropagationPolicy, options.GracePeriodSeconds = new(metav1.DeletePropagationBackground), grace
	repeated, err := o.exchange(ctx, Request{method: http.MethodDelete, Name: name, body: options}, &struct{}{})
	if repeated && (apierrors.IsNotFound(err) || apierrors.IsConflict(err)) {
		return nil
	}
	return err
}

// send makes a request that answers with one object, or with nil and an error.
func (o Objects[T]) send(ctx context.Context, r Request) (*T, error) {
	object := new(T)
	if _, err := o.exchange(ctx, r, object); err != nil {
		return nil, err
	}
	return object, nil
}

// exchange sends r, with retries, and decodes the answer. repeated says that an attempt which failed may have been carried out.
func (o Objects[T]) exchange(ctx context.Context, r Request, into any) (repeated bool, err error) {
	r.Resource, r.Namespace = o.resource.GVR(), o.namespace
	if o.dryRun && r.method == http.MethodPatch {
		r.Query.Set("dryRun", metav1.DryRunAll)
	}
	if r.Name == "" && !r.Query.Has("labelSelector") && r.method != http.MethodPost {
		// The request would be about the whole collection.
		return false, fmt.Errorf("cannot %s: the object's name is empty", r)
	}
	err = o.cluster.Use(func(conn *Connection) error {
		return persist(ctx, func() error {
			err := conn.do(ctx, r, into)
			repeated = repeated || mayHaveActed(err)
			return err
		})
	})
	return repeated, err
}
