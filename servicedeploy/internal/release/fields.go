package release

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/cluster"
)

// creator is the field manager of the provider's plain creates, from its version 4.29.
const creator = "pulumi-kubernetes"

// GiveFields moves the fields of a plain create to the provider's server-side apply manager.
//
// The provider does that itself before an update, but not before its dry run. That would keep every
// field that the program has dropped, and fail the preview of a valid change.
func GiveFields(ctx context.Context, s Session, w Write) error {
	object, err := decode[Object](w.Stored)
	manager, _ := w.Stored["__fieldManager"].(string)
	// Under client-side apply, the provider keeps to the one manager.
	if err != nil || manager == "" || manager == creator || !slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == creator && entry.Operation == metav1.ManagedFieldsOperationUpdate
	}) {
		return err
	}
	purpose := fmt.Sprintf("prepare the %s for previews; if one fails on a valid change, run `pulumi up --skip-preview` once", describe(object))
	return s.precaution(ctx, purpose, func() error {
		return patchLatest(ctx, alike[Object](s, object), object.Name, func(live *Object) ([]byte, error) {
			if live.UID != object.UID {
				return nil, nil
			}
			return csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(creator), manager)
		})
	})
}

// patchLatest sends the JSON patch that edit makes for the live object, if there is either.
func patchLatest(ctx context.Context, objects cluster.Objects[Object], name string, edit func(live *Object) ([]byte, error)) error {
	err := retry.RetryOnConflict(conflictRetry, func() error {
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
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
