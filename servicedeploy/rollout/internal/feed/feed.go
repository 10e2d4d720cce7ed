package feed

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
)

const (
	// A watch is renewed this often, which bounds how long a dead one goes unnoticed.
	watchPeriod = time.Minute
	watchSlack  = 10 * time.Second
	pageSize    = "500"
)

// feed is one watch.
type feed struct {
	client *api.Client
	source Source
	decode Decoder
	stop   context.CancelFunc
	// tried is closed after the first attempt to start, and done at the end.
	tried, done chan struct{}

	// mu also guards the views' state.
	mu     sync.Mutex
	views  map[*View]bool
	mirror map[types.UID]metav1.Object
	err    error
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

func (f *feed) run(ctx context.Context) {
	defer close(f.done)
	var backoff api.Backoff
	version, err := f.start(ctx)
	f.setError(err)
	close(f.tried)
	for {
		if err == nil {
			began := time.Now()
			version, err = f.watch(ctx, version)
			if api.Code(err) == http.StatusGone {
				err = nil
			}
			f.setError(err)
			if time.Since(began) > time.Second {
				backoff = api.Backoff{}
			}
		}
		if !backoff.Sleep(ctx, err) {
			return
		}
		err = nil
		if version == "" {
			version, err = f.start(ctx)
			f.setError(err)
		}
	}
}

// start finds the resource version to watch from, and has the views start over.
func (f *feed) start(ctx context.Context) (string, error) {
	objects, version, err := f.list(ctx, Filter{Fields: f.source.Fields}, !f.source.Mirror)
	if err != nil {
		return "", err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.source.Mirror {
		f.mirror = byUID(objects)
	}
	for v := range f.views {
		v.restart()
	}
	return version, nil
}

func (f *feed) list(ctx context.Context, filter Filter, versionOnly bool) ([]metav1.Object, string, error) {
	request := f.request(filter)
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
		if err := f.client.Read(ctx, request, &page); err != nil {
			return nil, "", err
		}
		if versionOnly {
			return nil, page.Metadata.ResourceVersion, nil
		}
		for _, item := range page.Items {
			object, err := f.decode(item)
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

func (f *feed) request(filter Filter) api.Request {
	query := url.Values{}
	if filter.Fields != "" {
		query.Set("fieldSelector", filter.Fields)
	}
	if filter.Labels != "" {
		query.Set("labelSelector", filter.Labels)
	}
	return api.Request{Resource: f.source.Resource, Namespace: f.source.Namespace, Query: query}
}

// watch follows one connection. It returns the version to resume from, or ""
// when changes may have been missed.
func (f *feed) watch(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchPeriod+watchSlack)
	defer cancel()
	request := f.request(Filter{Fields: f.source.Fields})
	request.Query.Set("watch", "true")
	request.Query.Set("allowWatchBookmarks", "true")
	request.Query.Set("resourceVersion", version)
	request.Query.Set("timeoutSeconds", strconv.Itoa(int(watchPeriod.Seconds())))
	body, err := f.client.Open(ctx, request)
	if code := api.Code(err); code == http.StatusGone || code == http.StatusGatewayTimeout {
		// The version is too old for this server, or too new.
		return "", err
	}
	if err != nil {
		return version, err
	}
	defer func() { _ = body.Close() }()
	f.setError(nil)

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
				return "", &api.Error{Request: request, Err: err}
			}
			return "", api.StatusError(request, status)
		}
		object, err := f.decode(event.Object)
		if err != nil {
			return "", err
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			f.publish(change{object, event.Type == watch.Deleted})
		}
	}
}

func (f *feed) publish(c change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.source.Mirror {
		c.applyTo(f.mirror)
	}
	for v := range f.views {
		v.receive(c)
	}
}

func (f *feed) setError(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil && f.err == nil {
		return
	}
	f.err = err
	for v := range f.views {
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
