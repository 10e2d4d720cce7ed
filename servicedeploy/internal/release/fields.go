package release

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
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

// DropDefaultStrategy lets an adopted Deployment go to Recreate. Nobody owns the rolling update that the
// server filled in, so an apply would keep it, and be refused.
func DropDefaultStrategy(ctx context.Context, s Session, w Write) error {
	strategy, _, _ := unstructured.NestedString(w.Sent, "spec", "strategy", "type")
	_, rolls, _ := unstructured.NestedFieldNoCopy(w.Stored, "spec", "strategy", "rollingUpdate")
	if w.Preview || !rolls || strategy != string(appsv1.RecreateDeploymentStrategyType) {
		return nil
	}
	object, err := decode[Object](w.Stored)
	if err != nil {
		return err
	}
	return s.precaution(ctx, "change the strategy of the "+describe(object), func() error {
		patch := Tree{"metadata": Tree{"uid": object.UID}, "spec": Tree{"strategy": Tree{"type": strategy, "rollingUpdate": nil}}}
		_, err := alike[Object](s, object).Patch(ctx, object.Name, types.MergePatchType, patch, creator)
		return err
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
