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
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// maxAttempts gives a request about 10 seconds of retries, or longer if the server asks for that.
const maxAttempts = 8

// Objects reads and writes one resource in one namespace. A call takes at most a minute, in which it rides out
// a 429, a 5xx or a lost connection if a repeat is safe. Test its error with apierrors.IsNotFound and the like.
//
// If only the answer to a write was lost, its repeat can fail as if someone else had been faster: with NotFound
// for a Delete, or with a conflict for a patch that names a resourceVersion.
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
	return o.Select(ctx, with.String())
}

// Select returns the objects that match a label selector, written as for kubectl.
func (o Objects[T]) Select(ctx context.Context, selector string) ([]T, error) {
	var list struct{ Items []T }
	err := o.send(ctx, Request{Query: url.Values{"labelSelector": {selector}}}, &list)
	return list.Items, err
}

func (o Objects[T]) Create(ctx context.Context, object *T, manager string) (*T, error) {
	return o.do(ctx, Request{method: http.MethodPost, body: object, Query: url.Values{"fieldManager": {manager}}})
}

// Patch sends a merge patch or a JSON patch: a json.RawMessage, or any value to marshal.
func (o Objects[T]) Patch(ctx context.Context, name string, how types.PatchType, patch any, manager string) (*T, error) {
	query := url.Values{"fieldManager": {manager}}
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
	options := metav1.NewPreconditionDeleteOptions(string(uid))
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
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
	if o.dryRun && r.method == http.MethodPatch {
		r.Query.Set("dryRun", metav1.DryRunAll)
	}
	if r.Name == "" && !r.Query.Has("labelSelector") && r.method != http.MethodPost {
		// The request would be about the whole collection.
		return fmt.Errorf("cannot %s: the object's name is empty", r)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return o.cluster.Use(func(conn *Connection) error {
		var backoff Backoff
		err := conn.Do(ctx, r, into)
		for attempts := 1; attempts < maxAttempts && ctx.Err() == nil && mayRepeat(r, err); attempts++ {
			earlier := err
			if backoff.Sleep(ctx, err) {
				err = conn.Do(ctx, r, into)
			}
			if err != nil && ctx.Err() != nil {
				return fmt.Errorf("%w while retrying: %w", ctx.Err(), earlier)
			}
		}
		return err
	})
}

// mayRepeat says whether a request that failed with err may yet succeed, and can do no harm if it is sent again.
func mayRepeat(r Request, err error) bool {
	switch code := Code(err); {
	case err == nil || Permanent(err):
		return false
	case code == http.StatusTooManyRequests || Denied(err) || utilnet.IsConnectionRefused(err):
		// The server did not act on it.
		return true
	case code == 0 || code >= http.StatusInternalServerError:
		// The server may have acted on it. A second create or JSON patch could add a second object or list entry.
		return r.method != http.MethodPost && r.patch != types.JSONPatchType
	default:
		return false
	}
}
