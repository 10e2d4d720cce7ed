package syncstatus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
)

const fieldManager = "servicedeploy-syncer"

var (
	conflictBackoff = wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.5}

	errGone = errors.New("the object is gone")
)

// Write stores s for obj, which is an instance of resource. Other conditions are kept as they are, and
// conflicts are retried. It is no error if the object has been deleted or re-created in the meantime.
// inObject reports that the object took all of s, so that no record was written.
func Write(
	ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, obj *unstructured.Unstructured, s Status,
) (inObject bool, err error) {
	if !builtIn(resource.Group) {
		whole, err := writeCondition(ctx, client.Resource(resource).Namespace(obj.GetNamespace()), obj, s)
		if whole || errors.Is(err, errGone) {
			return whole, nil
		}
		if err != nil {
			return false, fmt.Errorf("writing the status of %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	owner := metav1.OwnerReference{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Name: obj.GetName(), UID: obj.GetUID()}
	return false, WriteRecord(ctx, client, RecordOf(obj), s, owner)
}

// builtIn reports whether an API group is Kubernetes' own. A custom resource's group must have a dot.
func builtIn(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// writeCondition reports whether the object kept all of s.
func writeCondition(
	ctx context.Context, objects dynamic.ResourceInterface, obj *unstructured.Unstructured, s Status,
) (whole bool, err error) {
	want, err := Marshal(s)
	if err != nil {
		return false, err
	}
	err = retry.RetryOnConflict(conflictBackoff, func() error {
		live, err := objects.Get(ctx, obj.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && live.GetUID() != obj.GetUID() {
			return errGone
		}
		if err != nil {
			return err
		}
		if err := setCondition(live, want); err != nil {
			return err
		}
		// A schema that drops the extra fields is expected, and not worth a warning on each write.
		options := metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationIgnore}
		written, err := objects.UpdateStatus(ctx, live, options)
		if apierrors.IsNotFound(err) {
			return nil // The kind has no status subresource.
		}
		if err != nil {
			return err
		}
		whole = holds(written, want)
		return nil
	})
	return whole, err
}

// holds reports whether obj's own condition is exactly want.
func holds(obj *unstructured.Unstructured, want []byte) bool {
	kept, _ := fromObject(obj) // A malformed one is zero.
	got, err := Marshal(kept)
	return err == nil && bytes.Equal(got, want)
}

func setCondition(obj *unstructured.Unstructured, condition []byte) error {
	var fields map[string]any
	if err := json.Unmarshal(condition, &fields); err != nil {
		return err
	}
	if obj.Object["status"] == nil {
		obj.Object["status"] = map[string]any{}
	}
	field, _, err := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	list, isList := field.([]any)
	if err != nil || field != nil && !isList {
		return errors.New("status.conditions is not a list: make it a list of conditions in the resource's definition")
	}
	if at := slices.IndexFunc(list, isOurs); at < 0 {
		list = append(list, fields)
	} else {
		list[at] = fields
	}
	return unstructured.SetNestedSlice(obj.Object, list, "status", "conditions")
}

// WriteRecord stores s in the named record, which it creates if need be.
// It refuses to overwrite a ConfigMap that is not a record.
func WriteRecord(
	ctx context.Context, client dynamic.Interface, name types.NamespacedName, s Status, owners ...metav1.OwnerReference,
) error {
	data, err := Marshal(s)
	if err != nil {
		return err
	}
	records := client.Resource(Records).Namespace(name.Namespace)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(conflictBackoff, raced, func() error {
		record, err := records.Get(ctx, name.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = records.Create(ctx, newRecord(name, data, owners), metav1.CreateOptions{FieldManager: fieldManager})
			return err
		}
		if err != nil {
			return err
		}
		if !isRecord(record) {
			return fmt.Errorf("it lacks the label %s=true, so it belongs to something else: delete it or choose another name", recordLabel)
		}
		if err := unstructured.SetNestedField(record.Object, string(data), "data", recordKey); err != nil {
			return err
		}
		_, err = records.Update(ctx, record, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	if err != nil {
		return fmt.Errorf("writing the sync status to ConfigMap %s: %w", name, err)
	}
	return nil
}

func newRecord(name types.NamespacedName, condition []byte, owners []metav1.OwnerReference) *unstructured.Unstructured {
	record := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"data":       map[string]any{recordKey: string(condition)},
	}}
	record.SetNamespace(name.Namespace)
	record.SetName(name.Name)
	record.SetLabels(map[string]string{recordLabel: "true"})
	record.SetOwnerReferences(owners)
	return record
}
