package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
)

// eventsBudget is how long the first verdict waits for the list of events.
const eventsBudget = 2 * time.Second

// open returns a view that wakes the wait, and is closed with it.
func (w *wait) open(source cluster.Source, filter cluster.Filter) *cluster.View {
	view := w.conn.Watch(source, filter, w.changed)
	w.opened = append(w.opened, view)
	return view
}

// openEvents follows the events that match a field selector and may be about
// the subject or its pods. A wait goes on without them if they cannot be read.
func (w *wait) openEvents(selector string) {
	// Generated names start with their owner's, shortened to fit a suffix.
	prefix := w.subject.name[:min(len(w.subject.name), 40)]
	filter := cluster.Filter{Match: func(object metav1.Object) bool {
		event, ok := object.(*corev1.Event)
		return ok && strings.HasPrefix(event.InvolvedObject.Name, prefix)
	}}
	source := cluster.Source{
		Resource: cluster.Events, Namespace: cmp.Or(w.subject.namespace, metav1.NamespaceDefault), Fields: selector, KeepAll: true,
	}
	w.eventViews = append(w.eventViews, w.open(source, filter))
}

// awaitEvents waits briefly for the first list of events, since some problems show only there.
func (w *wait) awaitEvents(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, eventsBudget)
	defer cancel()
	for _, view := range w.eventViews {
		view.Started(ctx)
	}
}

func (w *wait) events() []corev1.Event {
	var events []corev1.Event
	for _, view := range w.eventViews {
		events = append(events, cluster.OfType[corev1.Event](view.Objects())...)
	}
	return events
}

// readViews returns the views' objects, and whether all were just read from the
// server. It reads the stale views, or all of them when asked to.
func readViews(ctx context.Context, views []*cluster.View, readAll bool) (objects []metav1.Object, fresh bool, err error) {
	lists := make([][]metav1.Object, len(views))
	errs := make([]error, len(views))
	fresh = true
	var reads sync.WaitGroup
	for i, view := range views {
		if readAll || view.Stale() {
			reads.Go(func() { lists[i], errs[i] = view.Read(ctx) })
		} else {
			lists[i], fresh = view.Objects(), false
		}
	}
	reads.Wait()
	if i := slices.IndexFunc(errs, cluster.Permanent); i >= 0 {
		return nil, false, errs[i]
	}
	return slices.Concat(lists...), fresh, cmp.Or(errs...)
}
