// Package feed shares watches between waits.
//
// There is one watch for each resource and namespace. It keeps nothing itself:
// it hands each change to the views that select the object, and each view lists
// its own objects to begin with. So a large namespace is never listed or cached.
package feed

import (
	"context"
	"encoding/json"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
)

// Source is what one watch follows.
type Source struct {
	Resource  schema.GroupVersionResource
	Namespace string
	// Fields is a field selector for the watch.
	Fields string
	// Format keeps apart sources that decode the same objects differently.
	Format string
	// Mirror makes the watch list and keep all its objects, and fill its views
	// from them. It is for objects that no selector can pick out, such as events.
	Mirror bool
}

// Decoder decodes one object of a Source. The objects are shared: never change them.
type Decoder func(json.RawMessage) (metav1.Object, error)

// Hub holds the watches of one client.
type Hub struct {
	client *api.Client

	mu    sync.Mutex
	feeds map[Source]*feed
}

// NewHub returns a Hub with no watches.
func NewHub(client *api.Client) *Hub {
	return &Hub{client: client, feeds: map[Source]*feed{}}
}

// Open returns a view that signals changed, without blocking, whenever it has
// news. The caller must close it.
func (h *Hub) Open(source Source, decode Decoder, filter Filter, changed chan<- struct{}) *View {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[source]
	if f == nil {
		ctx, stop := context.WithCancel(context.Background())
		f = &feed{
			client: h.client, source: source, decode: decode, stop: stop,
			tried: make(chan struct{}), done: make(chan struct{}), views: map[*View]bool{},
		}
		h.feeds[source] = f
		go f.run(ctx)
	}
	v := &View{hub: h, feed: f, filter: filter, changed: changed, objects: map[types.UID]metav1.Object{}}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.views[v] = true
	v.restart()
	return v
}

// Close ends the view, and the watch with its last view.
func (v *View) Close() {
	h, f := v.hub, v.feed
	h.mu.Lock()
	f.mu.Lock()
	delete(f.views, v)
	last := len(f.views) == 0
	f.mu.Unlock()
	if last {
		delete(h.feeds, f.source)
	}
	h.mu.Unlock()
	if last {
		f.stop()
		<-f.done
	}
}
