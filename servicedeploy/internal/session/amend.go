package session

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// Creator is the field manager of the provider's plain creates, from its version 4.29.
const Creator = "pulumi-kubernetes"

// TemplatePath is the one field that Amend does not note down, since a pod may hold a secret.
const TemplatePath = "/spec/template"

// ConflictRetry has many steps, because a workload's status changes all through a rollout.
var ConflictRetry = wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 1}

// Fields maps paths, such as "/spec/replicas", to values. Nil stands for a field that is absent.
type Fields map[string]any

// Field returns the value at a path, or nil. As in a JSON patch, ~1 stands for a slash inside a key.
func Field(tree Tree, path string) any {
	keys := strings.Split(path[1:], "/")
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(key, "~1", "/")
	}
	value, _, _ := unstructured.NestedFieldNoCopy(tree, keys...)
	return value
}

// IsAmended reports whether a release has changed the object since Pulumi wrote it.
func IsAmended(object metav1.Object) bool {
	return object.GetAnnotations()[stored.RolledBackAnnotation] != ""
}

// Original returns what Pulumi wrote to the fields that have been amended since.
func Original(object metav1.Object) Fields {
	original := Fields{}
	_ = json.Unmarshal([]byte(object.GetAnnotations()[stored.RolledBackAnnotation]), &original) // Format 2 has only "true" there.
	return original
}

// Amend changes fields of an object that Pulumi manages, and notes their values on it for PutBack. Pulumi's
// next write ends the amendment too, because the fields and the note go to its own field manager.
func Amend(ctx context.Context, s Session, object *Object, fields Fields) (Tree, error) {
	return rewrite(ctx, s, object, func(live Tree, original Fields) (Fields, Fields) {
		for path := range fields {
			if _, noted := original[path]; !noted && path != TemplatePath {
				original[path] = Field(live, path)
			}
		}
		return fields, original
	})
}

// PutBack ends an amendment. also has the fields that Amend does not note.
func PutBack(ctx context.Context, s Session, object *Object, also Fields) (Tree, error) {
	return rewrite(ctx, s, object, func(_ Tree, original Fields) (Fields, Fields) {
		maps.Copy(original, also)
		return original, nil
	})
}

// rewrite is not cut short by an interrupt, which would leave the fields with the wrong manager.
func rewrite(ctx context.Context, s Session, object *Object, edit func(live Tree, original Fields) (changes, note Fields)) (Tree, error) {
	ctx, objects := context.WithoutCancel(ctx), Alike[Tree](s, object)
	written := new(Tree)
	err := retry.RetryOnConflict(ConflictRetry, func() error {
		tree, err := objects.Get(ctx, object.Name)
		if err != nil {
			return err
		}
		live := &unstructured.Unstructured{Object: *tree}
		if object.UID != "" && live.GetUID() != object.UID {
			return fmt.Errorf("the %s was made anew outside this stack; run `pulumi up --refresh`", Describe(object))
		}
		changes, note := edit(*tree, Original(live))
		annotations := labels.Merge(live.GetAnnotations(), nil)
		if delete(annotations, stored.RolledBackAnnotation); note != nil {
			text, _ := json.Marshal(note) // It was decoded from JSON.
			annotations[stored.RolledBackAnnotation] = string(text)
		}
		patch := []Tree{
			{"op": "add", "path": "/metadata/resourceVersion", "value": live.GetResourceVersion()},
			{"op": "add", "path": "/metadata/annotations", "value": annotations},
		}
		for path, value := range changes {
			if value != nil {
				patch = append(patch, Tree{"op": "add", "path": path, "value": value})
			} else if Field(*tree, path) != nil {
				patch = append(patch, Tree{"op": "remove", "path": path})
			}
		}
		written, err = objects.Patch(ctx, object.Name, types.JSONPatchType, patch, Creator)
		return err
	})
	if err != nil {
		return nil, err
	}
	result, err := Decode[Object](*written)
	for _, entry := range result.ManagedFields {
		if entry.Operation == metav1.ManagedFieldsOperationApply && strings.HasPrefix(entry.Manager, Creator+"-") {
			return *written, GiveFields(ctx, s, result, entry.Manager)
		}
	}
	return *written, err
}

// GiveFields moves the fields of Creator to manager, which is the provider's for server-side apply.
//
// The provider does that itself before an update, but not before its dry run. That would keep every
// field that the program has dropped, and fail the preview of a valid change.
func GiveFields(ctx context.Context, s Session, object *Object, manager string) error {
	created := slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == Creator && entry.Operation == metav1.ManagedFieldsOperationUpdate
	})
	if !created || manager == "" {
		return nil
	}
	const purpose = "prepare the %s for previews; if one fails on a valid change, run `pulumi up --skip-preview` once"
	return s.Precaution(ctx, fmt.Sprintf(purpose, Describe(object)), func() error {
		return PatchLatest(ctx, Alike[Object](s, object), object.Name, func(live *Object) ([]byte, error) {
			if live.UID != object.UID {
				return nil, nil
			}
			return csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(Creator), manager)
		})
	})
}

// PatchLatest sends the JSON patch that edit makes for the live object, if there is either.
func PatchLatest(ctx context.Context, objects cluster.Objects[Object], name string, edit func(live *Object) ([]byte, error)) error {
	err := retry.RetryOnConflict(ConflictRetry, func() error {
		live, err := objects.Get(ctx, name)
		if err != nil {
			return err
		}
		patch, err := edit(live)
		if err == nil && patch != nil {
			_, err = objects.Patch(ctx, name, types.JSONPatchType, json.RawMessage(patch), stored.HandoverManager)
		}
		return err
	})
	return IgnoreNotFound(err)
}

// Annotate sets an annotation that outlasts Pulumi's writes. Nil removes it.
func Annotate(ctx context.Context, s Session, object *Object, key string, value *string) error {
	patch := Tree{"metadata": Tree{"annotations": Tree{key: value}}}
	_, err := Alike[Object](s, object).Patch(ctx, object.Name, types.MergePatchType, patch, stored.ReleaseManager)
	return err
}

// IgnoreNotFound is for a request that has nothing to do if its object is gone.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// LastWrite is when one of Pulumi's field managers last changed the object.
func LastWrite(object metav1.Object) (latest time.Time) {
	for _, entry := range object.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, "pulumi") && entry.Time != nil && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}
	return latest
}
