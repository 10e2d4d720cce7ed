//go:build e2e

package kube

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// resources lists the plural names that the helpers accept, by group and version.
var resources = map[schema.GroupVersion][]string{
	{Version: "v1"}: {
		"configmaps", "events", "limitranges", "namespaces", "nodes", "persistentvolumeclaims", "persistentvolumes",
		"pods", "resourcequotas", "secrets", "serviceaccounts", "services",
	},
	{Group: "apps", Version: "v1"}:                      {"daemonsets", "deployments", "replicasets", "statefulsets"},
	{Group: "autoscaling", Version: "v2"}:               {"horizontalpodautoscalers"},
	{Group: "batch", Version: "v1"}:                     {"cronjobs", "jobs"},
	{Group: "coordination.k8s.io", Version: "v1"}:       {"leases"},
	{Group: "discovery.k8s.io", Version: "v1"}:          {"endpointslices"},
	{Group: "gateway.networking.k8s.io", Version: "v1"}: {"httproutes"},
	{Group: "networking.k8s.io", Version: "v1"}:         {"ingresses", "networkpolicies"},
	{Group: "policy", Version: "v1"}:                    {"poddisruptionbudgets"},
	{Group: "rbac.authorization.k8s.io", Version: "v1"}: {"clusterrolebindings", "clusterroles", "rolebindings", "roles"},
	{Group: "storage.k8s.io", Version: "v1"}:            {"storageclasses"},
}

// Get returns an object. The resource is a plural such as "deployments"; the namespace is empty for
// cluster-wide resources.
func Get[T any](t testing.TB, namespace, resource, name string) *T {
	t.Helper()
	object, err := resourceClient(t, namespace, resource).Get(context.Background(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return convert[T](t, object)
}

// List returns the objects that match all of the label selectors. It leaves out Deployments and Jobs that are
// being deleted, since Pulumi does not wait for that.
func List[T any](t testing.TB, namespace, resource string, selectors ...string) []T {
	t.Helper()
	options := metav1.ListOptions{LabelSelector: strings.Join(selectors, ",")}
	list, err := resourceClient(t, namespace, resource).List(context.Background(), options)
	require.NoError(t, err)
	if resource == "deployments" || resource == "jobs" {
		list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return item.GetDeletionTimestamp() != nil })
	}
	objects := make([]T, len(list.Items))
	for i := range list.Items {
		objects[i] = *convert[T](t, &list.Items[i])
	}
	return objects
}

// LivePods leaves out the pods that are being deleted. A rollout may end while its old pods still stop.
func LivePods(t testing.TB, namespace string, selectors ...string) []corev1.Pod {
	t.Helper()
	pods := List[corev1.Pod](t, namespace, "pods", selectors...)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// Versions returns the names of the library's "secrets" or "configmaps", old ones too, without their owners.
func Versions(t testing.TB, namespace, resource string) (names []string) {
	t.Helper()
	for _, object := range List[metav1.PartialObjectMetadata](t, namespace, resource, "servicedeploy/version") {
		names = append(names, object.Name)
	}
	return names
}

// Exists reports whether an object exists.
func Exists(t testing.TB, namespace, resource, name string) bool {
	t.Helper()
	_, err := resourceClient(t, namespace, resource).Get(context.Background(), name, metav1.GetOptions{})
	require.NoError(t, ignoreNotFound(err))
	return err == nil
}

func resourceClient(t testing.TB, namespace, resource string) dynamic.ResourceInterface {
	t.Helper()
	for version, names := range resources {
		for _, name := range names {
			if name == resource {
				return Client(t).Resource(version.WithResource(name)).Namespace(namespace)
			}
		}
	}
	t.Fatalf("unknown resource %q: use a lower-case plural such as \"deployments\", or add it to kube.resources", resource)
	return nil
}

func convert[T any](t testing.TB, object *unstructured.Unstructured) *T {
	t.Helper()
	typed := new(T)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
	return typed
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
