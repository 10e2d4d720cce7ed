package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Source is what one watch follows.
type Source struct {
	Resource  Watchable
	Namespace string
	// Fields is a field selector for the watch.
	Fields string
	// KeepAll makes the watch list and keep all its objects, and fill its views
	// from them. It is for objects that no selector can pick out, such as events.
	KeepAll bool
}

// Filter picks a view's objects. A list sends Labels and Fields to the server, and
// Match tests the changes that the watch delivers. Both must pick the same objects.
type Filter struct {
	Labels, Fields string
	Match          func(metav1.Object) bool
}

// Named picks one object.
func Named(name string) Filter {
	return Filter{
		Fields: fields.OneTermEqualSelector("metadata.name", name).String(),
		Match:  func(object metav1.Object) bool { return object.GetName() == name },
	}
}

// Selected picks objects by their labels.
func Selected(selector labels.Selector) Filter {
	return Filter{
		Labels: selector.String(),
		Match:  func(object metav1.Object) bool { return selector.Matches(labels.Set(object.GetLabels())) },
	}
}

// View holds the objects of a shared watch that one caller's Filter picks.
// Use it from one goroutine at a time, and never change its objects, which other views hold too.
type View struct {
	watch   *sharedWatch
	filter  Filter
	changed chan<- struct{}

	objects map[types.UID]metav1.Object
	deleted metav1.Object
	stale   bool
	// missed holds the changes that arrive while reading is true.
	missed  []change
	reading bool
}

// Watch returns a view that sends to changed, without blocking, whenever its objects or its error change.
// The caller must close it.
func (c *Connection) Watch(source Source, filter Filter, changed chan<- struct{}) *View {
	c.watchesMu.Lock()
	defer c.watchesMu.Unlock()
	w := c.watches[source]
	if w == nil {
		ctx, stop := context.WithCancel(context.Background())
		w = &sharedWatch{
			conn: c, source: source, stop: stop, started: make(chan struct{}), done: make(chan struct{}), views: map[*View]bool{},
		}
		c.watches[source] = w
		go w.run(ctx)
	}
	v := &View{watch: w, filter: filter, changed: changed, objects: map[types.UID]metav1.Object{}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.views[v] = true
	v.restart()
	return v
}

// Close ends the view, and the watch with its last view.
func (v *View) Close() {
	// The next view must not inherit an error whose cause may be gone.
	if linger := v.watch.conn.linger; linger > 0 && v.Err() == nil {
		time.AfterFunc(linger, v.leave)
	} else {
		v.leave()
	}
}

func (v *View) leave() {
	w := v.watch
	w.conn.watchesMu.Lock()
	w.mu.Lock()
	delete(w.views, v)
	last := len(w.views) == 0
	w.mu.Unlock()
	if last {
		delete(w.conn.watches, w.source)
	}
	w.conn.watchesMu.Unlock()
	if last {
		w.stop()
		<-w.done
	}
}

// Objects returns the latest known objects, sorted by name. It makes no request.
func (v *View) Objects() []metav1.Object {
	v.watch.mu.Lock()
	defer v.watch.mu.Unlock()
	return slices.SortedFunc(maps.Values(v.objects), func(a, b metav1.Object) int {
		return cmp.Compare(a.GetName(), b.GetName())
	})
}

// Deleted returns the final state of the object that left the view last, or nil.
func (v *View) Deleted() metav1.Object {
	v.watch.mu.Lock()
	defer v.watch.mu.Unlock()
	return v.deleted
}

// Stale says that Objects is incomplete until the next Read.
func (v *View) Stale() bool {
	v.watch.mu.Lock()
	defer v.watch.mu.Unlock()
	return v.stale
}

// Err returns what currently keeps the watch from working, or nil.
func (v *View) Err() error {
	v.watch.mu.Lock()
	defer v.watch.mu.Unlock()
	return v.watch.err
}

// Started waits for the watch's first attempt to start, and returns false if ctx ends first.
func (v *View) Started(ctx context.Context) bool {
	select {
	case <-v.watch.started:
		return true
	case <-ctx.Done():
		return false
	}
}

// Read returns the objects as the server has them now, and updates the view.
func (v *View) Read(ctx context.Context) ([]metav1.Object, error) {
	// A list from before the watch's start would leave a gap.
	if !v.Started(ctx) {
		return nil, ctx.Err()
	}
	w := v.watch
	w.mu.Lock()
	v.stale, v.reading = false, true
	w.mu.Unlock()

	objects, _, err := w.list(ctx, v.filter, false)

	w.mu.Lock()
	defer w.mu.Unlock()
	missed := v.missed
	v.missed, v.reading = nil, false
	if err != nil {
		v.stale = true
		return nil, err
	}
	// Replay the changes that arrived during the list. If one is older than the list, the watch has yet to deliver
	// the newer one, so the view still ends up right.
	v.objects = byUID(objects)
	for _, c := range missed {
		c.applyTo(v.objects)
	}
	return objects, nil
}

// The methods below need watch.mu locked.

func (v *View) restart() {
	if v.watch.source.KeepAll {
		clear(v.objects)
		for uid, object := range v.watch.all {
			if v.filter.Match(object) {
				v.objects[uid] = object
			}
		}
	} else {
		v.stale = true
	}
	v.signal()
}

func (v *View) receive(c change) {
	_, known := v.objects[c.object.GetUID()]
	if !v.filter.Match(c.object) {
		if !known {
			return
		}
		// It was relabeled out of the view.
		c.deleted = true
	}
	if c.deleted {
		v.deleted = c.object
	}
	c.applyTo(v.objects)
	if v.reading {
		v.missed = append(v.missed, c)
	}
	v.signal()
}

func (v *View) signal() {
	select {
	case v.changed <- struct{}{}:
	default:
	}
}
