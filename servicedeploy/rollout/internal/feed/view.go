package feed

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Filter picks a view's objects: by selectors when listing, and by Match from
// the watch. The two must agree.
type Filter struct {
	Labels, Fields string
	Match          func(metav1.Object) bool
}

// View is one wait's share of a watch. Use it from one goroutine at a time.
type View struct {
	hub     *Hub
	feed    *feed
	filter  Filter
	changed chan<- struct{}

	objects map[types.UID]metav1.Object
	deleted metav1.Object
	stale   bool
	// missed holds the changes that arrive while reading is true.
	missed  []change
	reading bool
}

// Objects returns the objects by name, as the watch last told of them.
func (v *View) Objects() []metav1.Object {
	v.feed.mu.Lock()
	defer v.feed.mu.Unlock()
	return slices.SortedFunc(maps.Values(v.objects), func(a, b metav1.Object) int {
		return cmp.Compare(a.GetName(), b.GetName())
	})
}

// Deleted returns the final state of the object that left the view last, or nil.
func (v *View) Deleted() metav1.Object {
	v.feed.mu.Lock()
	defer v.feed.mu.Unlock()
	return v.deleted
}

// Stale says that Objects is incomplete until the next Read.
func (v *View) Stale() bool {
	v.feed.mu.Lock()
	defer v.feed.mu.Unlock()
	return v.stale
}

// Err returns what currently keeps the watch from working, or nil.
func (v *View) Err() error {
	v.feed.mu.Lock()
	defer v.feed.mu.Unlock()
	return v.feed.err
}

// Started waits for the watch's first attempt to start, and returns false if ctx ends first.
func (v *View) Started(ctx context.Context) bool {
	select {
	case <-v.feed.tried:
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
	f := v.feed
	f.mu.Lock()
	v.stale, v.reading = false, true
	f.mu.Unlock()

	objects, _, err := f.list(ctx, v.filter, false)

	f.mu.Lock()
	defer f.mu.Unlock()
	missed := v.missed
	v.missed, v.reading = nil, false
	if err != nil {
		v.stale = true
		return nil, err
	}
	// Some of these may be older than the list. The watch then has the newer
	// ones still to deliver, so the view catches up.
	v.objects = byUID(objects)
	for _, c := range missed {
		c.applyTo(v.objects)
	}
	return objects, nil
}

// The methods below need feed.mu held.

func (v *View) restart() {
	if v.feed.source.Mirror {
		clear(v.objects)
		for uid, object := range v.feed.mirror {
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
	_, held := v.objects[c.object.GetUID()]
	if !v.filter.Match(c.object) {
		if !held {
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
