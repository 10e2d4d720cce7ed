package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A watch is renewed this often, which bounds how long a dead one goes unnoticed.
	watchPeriod = time.Minute
	watchSlack  = 10 * time.Second
	pageSize    = "500"
)

// sharedWatch serves all views of a Source. It hands each change to the views
// that select the object, and each view lists its own objects to begin with. So
// a large namespace is never listed or cached.
type sharedWatch struct {
	conn   *Connection
	source Source
	stop   context.CancelFunc
	// started is closed after the first list, even a failed one. done is closed when run returns.
	started, done chan struct{}

	// mu also guards the views' state.
	mu    sync.Mutex
	views map[*View]bool
	all   map[types.UID]metav1.Object
	err   error
}

type change struct {
	object  metav1.Object
	deleted bool
}

func (c change) applyTo(objects map[types.UID]metav1.Object) {
	if c.deleted {
		delete(objects, c.object.GetUID())
	} else {
		objects[c.object.GetUID()] = c.object
	}
}

func (w *sharedWatch) run(ctx context.Context) {
	defer close(w.done)
	var backoff Backoff
	version, err := w.start(ctx)
	w.setError(err)
	close(w.started)
	for {
		if err == nil {
			began := time.Now()
			version, err = w.follow(ctx, version)
			if Code(err) == http.StatusGone {
				err = nil
			}
			w.setError(err)
			if time.Since(began) > time.Second {
				backoff = Backoff{}
			}
		}
		if !backoff.Sleep(ctx, err) {
			return
		}
		err = nil
		if version == "" {
			version, err = w.start(ctx)
			w.setError(err)
		}
	}
}

// start finds the resource version to watch from, and has the views start over.
func (w *sharedWatch) start(ctx context.Context) (string, error) {
	objects, version, err := w.list(ctx, Filter{Fields: w.source.Fields}, !w.source.KeepAll)
	if err != nil {
		return "", err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.source.KeepAll {
		w.all = byUID(objects)
	}
	for v := range w.views {
		v.restart()
	}
	return version, nil
}

func (w *sharedWatch) list(ctx context.Context, filter Filter, versionOnly bool) ([]metav1.Object, string, error) {
	request := w.request(filter)
	request.Query.Set("limit", pageSize)
	if versionOnly {
		request.Query.Set("limit", "1")
	}
	var objects []metav1.Object
	for {
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		if err := w.conn.Do(ctx, request, &page); err != nil {
			return nil, "", err
		}
		if versionOnly {
			return nil, page.Metadata.ResourceVersion, nil
		}
		for _, item := range page.Items {
			object, err := w.decode(item)
			if err != nil {
				return nil, "", err
			}
			objects = append(objects, object)
		}
		if page.Metadata.Continue == "" {
			return objects, page.Metadata.ResourceVersion, nil
		}
		request.Query.Set("continue", page.Metadata.Continue)
	}
}

func (w *sharedWatch) decode(data json.RawMessage) (metav1.Object, error) {
	object, err := w.source.Resource.decode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot decode %s: %w", w.source.Resource.GVR().Resource, err)
	}
	object.SetManagedFields(nil)
	return object, nil
}

func (w *sharedWatch) request(filter Filter) Request {
	query := url.Values{}
	if filter.Fields != "" {
		query.Set("fieldSelector", filter.Fields)
	}
	if filter.Labels != "" {
		query.Set("labelSelector", filter.Labels)
	}
	return Request{Resource: w.source.Resource.GVR(), Namespace: w.source.Namespace, Query: query}
}

// follow passes on the events of one watch request. It returns the version to resume from, or ""
// when changes may have been missed.
func (w *sharedWatch) follow(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchPeriod+watchSlack)
	defer cancel()
	request := w.request(Filter{Fields: w.source.Fields})
	request.Query.Set("watch", "true")
	request.Query.Set("allowWatchBookmarks", "true")
	request.Query.Set("resourceVersion", version)
	request.Query.Set("timeoutSeconds", strconv.Itoa(int(watchPeriod.Seconds())))
	body, err := w.conn.Open(ctx, request)
	if code := Code(err); code == http.StatusGone || code == http.StatusGatewayTimeout {
		// The version is too old for this server, or too new.
		return "", err
	}
	if err != nil {
		return version, err
	}
	defer func() { _ = body.Close() }()
	w.setError(nil)

	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if broken := decoder.Decode(&event) != nil; broken {
			// Watches end all the time. Real trouble shows on reconnecting.
			return version, nil
		}
		if event.Type == watch.Error {
			var status metav1.Status
			if err := json.Unmarshal(event.Object, &status); err != nil {
				return "", &Error{Request: request, Err: err}
			}
			return "", newError(request, &apierrors.StatusError{ErrStatus: status})
		}
		object, err := w.decode(event.Object)
		if err != nil {
			return "", err
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			w.publish(change{object, event.Type == watch.Deleted})
		}
	}
}

func (w *sharedWatch) publish(c change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.source.KeepAll {
		c.applyTo(w.all)
	}
	for v := range w.views {
		v.receive(c)
	}
}

func (w *sharedWatch) setError(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && w.err == nil {
		return
	}
	w.err = err
	for v := range w.views {
		v.signal()
	}
}

func byUID(objects []metav1.Object) map[types.UID]metav1.Object {
	indexed := make(map[types.UID]metav1.Object, len(objects))
	for _, object := range objects {
		indexed[object.GetUID()] = object
	}
	return indexed
}
