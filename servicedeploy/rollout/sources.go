package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/feed"
)

// source is a resource with the Go type that it is decoded into.
type source struct {
	resource schema.GroupVersionResource
	decode   feed.Decoder
	format   string
}

var (
	podSource        = typed[corev1.Pod](corev1.SchemeGroupVersion, "pods")
	eventSource      = typed[corev1.Event](corev1.SchemeGroupVersion, "events")
	replicaSetSource = typed[appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "replicasets")
	revisionSource   = typed[appsv1.ControllerRevision](appsv1.SchemeGroupVersion, "controllerrevisions")
	workloadSources  = map[Kind]source{
		KindDeployment:  typed[appsv1.Deployment](appsv1.SchemeGroupVersion, "deployments"),
		KindStatefulSet: typed[appsv1.StatefulSet](appsv1.SchemeGroupVersion, "statefulsets"),
		KindDaemonSet:   typed[appsv1.DaemonSet](appsv1.SchemeGroupVersion, "daemonsets"),
		KindJob:         typed[batchv1.Job](batchv1.SchemeGroupVersion, "jobs"),
	}
)

type objectPointer[T any] interface {
	*T
	metav1.Object
}

func typed[T any, P objectPointer[T]](version schema.GroupVersion, resource string) source {
	return source{resource: version.WithResource(resource), decode: func(data json.RawMessage) (metav1.Object, error) {
		object := P(new(T))
		if err := json.Unmarshal(data, object); err != nil {
			return nil, fmt.Errorf("cannot decode %s: %w", resource, err)
		}
		object.SetManagedFields(nil)
		return object, nil
	}}
}

func untyped(resource schema.GroupVersionResource, kind string) source {
	return source{resource: resource, format: "unstructured", decode: func(data json.RawMessage) (metav1.Object, error) {
		object := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(data, &object.Object); err != nil {
			return nil, fmt.Errorf("cannot decode %s: %w", resource.Resource, err)
		}
		// The items of a built-in list do not carry their kind.
		object.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
		object.SetManagedFields(nil)
		return object, nil
	}}
}

// valuesOf returns the objects of type T.
func valuesOf[T any, P objectPointer[T]](objects []metav1.Object) []T {
	var values []T
	for _, object := range objects {
		if value, ok := object.(P); ok {
			values = append(values, *value)
		}
	}
	return values
}

func named(name string) feed.Filter {
	return feed.Filter{
		Fields: fields.OneTermEqualSelector("metadata.name", name).String(),
		Match:  func(object metav1.Object) bool { return object.GetName() == name },
	}
}

func selected(selector labels.Selector) feed.Filter {
	return feed.Filter{
		Labels: selector.String(),
		Match:  func(object metav1.Object) bool { return selector.Matches(labels.Set(object.GetLabels())) },
	}
}

func (w *wait) open(s source, namespace string, filter feed.Filter) *feed.View {
	view := w.hub.Open(feed.Source{Resource: s.resource, Namespace: namespace, Format: s.format}, s.decode, filter, w.changed)
	w.opened = append(w.opened, view)
	return view
}

// openEvents follows the events that match a field selector and may be about
// the subject or its pods. Events are a help, so their failure ends no wait.
func (w *wait) openEvents(selector string) {
	// Generated names start with their owner's, shortened to fit a suffix.
	prefix := w.subject.name[:min(len(w.subject.name), 40)]
	filter := feed.Filter{Match: func(object metav1.Object) bool {
		event, ok := object.(*corev1.Event)
		return ok && strings.HasPrefix(event.InvolvedObject.Name, prefix)
	}}
	view := w.hub.Open(feed.Source{
		Resource:  eventSource.resource,
		Namespace: cmp.Or(w.subject.namespace, metav1.NamespaceDefault),
		Fields:    selector,
		Mirror:    true,
	}, eventSource.decode, filter, w.changed)
	w.opened = append(w.opened, view)
	w.eventViews = append(w.eventViews, view)
}

func (w *wait) events() []corev1.Event {
	var events []corev1.Event
	for _, view := range w.eventViews {
		events = append(events, valuesOf[corev1.Event](view.Objects())...)
	}
	return events
}
