package syncstatus

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const (
	// RecordPrefix starts the name of every record.
	RecordPrefix = "servicedeploy-sync-"

	recordLabel = "servicedeploy/sync-status"
	recordKey   = "condition"
)

// Records is the resource that records are stored as.
var Records = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// RecordOf names the ConfigMap that is, or would be, obj's record.
// The UID in the name keeps a re-created object from inheriting a status.
func RecordOf(obj *unstructured.Unstructured) types.NamespacedName {
	if isRecord(obj) {
		return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	}
	return types.NamespacedName{
		Namespace: cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault),
		Name:      RecordPrefix + string(obj.GetUID()),
	}
}

func isRecord(obj *unstructured.Unstructured) bool {
	return obj.GetAPIVersion() == "v1" && obj.GetKind() == "ConfigMap" && obj.GetLabels()[recordLabel] == "true"
}

// Getter reads one ConfigMap. The sync loop and a wait each read with the client that they have.
type Getter func(context.Context, types.NamespacedName) (*unstructured.Unstructured, error)

// Through returns a Getter that uses a dynamic client.
func Through(client dynamic.Interface) Getter {
	return func(ctx context.Context, name types.NamespacedName) (*unstructured.Unstructured, error) {
		return client.Resource(Records).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	}
}

// ReadRecord returns the status in a record, or the zero Status if there is no such ConfigMap.
func ReadRecord(ctx context.Context, get Getter, name types.NamespacedName) (Status, error) {
	record, err := get(ctx, name)
	if apierrors.IsNotFound(err) {
		return Status{}, nil
	} else if err != nil {
		return Status{}, fmt.Errorf("reading the sync status in ConfigMap %s: %w", name, err)
	}
	return fromRecord(record)
}

func fromRecord(record *unstructured.Unstructured) (Status, error) {
	// A missing key is reported as malformed below.
	text, _, _ := unstructured.NestedString(record.Object, "data", recordKey)
	s, err := Unmarshal([]byte(text))
	if err != nil {
		return Status{}, fmt.Errorf("ConfigMap %s/%s: %w", record.GetNamespace(), record.GetName(), err)
	}
	return s, nil
}
