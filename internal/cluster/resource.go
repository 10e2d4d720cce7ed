package cluster

import (
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Resource is a resource whose objects are of the k8s.io/api type T.
type Resource[T any] schema.GroupVersionResource

// The resources that the library reads or writes.
var (
	Pods                = Resource[corev1.Pod]{"", "v1", "pods"}
	Events              = Resource[corev1.Event]{"", "v1", "events"}
	Secrets             = Resource[corev1.Secret]{"", "v1", "secrets"}
	ConfigMaps          = Resource[corev1.ConfigMap]{"", "v1", "configmaps"}
	Services            = Resource[corev1.Service]{"", "v1", "services"}
	Deployments         = Resource[appsv1.Deployment]{"apps", "v1", "deployments"}
	ReplicaSets         = Resource[appsv1.ReplicaSet]{"apps", "v1", "replicasets"}
	StatefulSets        = Resource[appsv1.StatefulSet]{"apps", "v1", "statefulsets"}
	DaemonSets          = Resource[appsv1.DaemonSet]{"apps", "v1", "daemonsets"}
	ControllerRevisions = Resource[appsv1.ControllerRevision]{"apps", "v1", "controllerrevisions"}
	Jobs                = Resource[batchv1.Job]{"batch", "v1", "jobs"}
	EndpointSlices      = Resource[discoveryv1.EndpointSlice]{"discovery.k8s.io", "v1", "endpointslices"}
	Autoscalers         = Resource[autoscalingv2.HorizontalPodAutoscaler]{"autoscaling", "v2", "horizontalpodautoscalers"}
)

// Watchable is a Resource or an Untyped.
type Watchable interface {
	GVR() schema.GroupVersionResource
	decode(json.RawMessage) (metav1.Object, error)
}

func (r Resource[T]) GVR() schema.GroupVersionResource { return schema.GroupVersionResource(r) }

func (r Resource[T]) decode(data json.RawMessage) (metav1.Object, error) {
	object, ok := any(new(T)).(metav1.Object)
	if !ok {
		return nil, fmt.Errorf("a %T has no metadata", new(T))
	}
	return object, json.Unmarshal(data, object)
}

// Untyped is a resource whose objects are *unstructured.Unstructured.
type Untyped struct {
	Resource schema.GroupVersionResource
	Kind     string
}

func (u Untyped) GVR() schema.GroupVersionResource { return u.Resource }

func (u Untyped) decode(data json.RawMessage) (metav1.Object, error) {
	object := &unstructured.Unstructured{}
	err := utiljson.Unmarshal(data, &object.Object)
	// The items of a built-in list do not carry their kind.
	object.SetGroupVersionKind(u.Resource.GroupVersion().WithKind(u.Kind))
	return object, err
}

// OfType returns copies of the objects that are a *T.
func OfType[T any](objects []metav1.Object) []T {
	var values []T
	for _, object := range objects {
		if value, ok := any(object).(*T); ok {
			values = append(values, *value)
		}
	}
	return values
}
