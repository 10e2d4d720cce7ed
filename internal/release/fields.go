package release

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
)

// creator is the field manager of the provider's plain creates, from its version 4.29.
const creator = "pulumi-kubernetes"

// conflictRetry has many steps, because a workload's status changes all through a rollout.
var conflictRetry = wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 1}

// NeedsApplyManager reports whether an object, as the stack has it, still has the fields of a plain create.
func NeedsApplyManager(stored *Object, manager string) bool {
	// Under client-side apply, the provider keeps to the one manager.
	return manager != "" && manager != creator && slices.ContainsFunc(stored.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == creator && entry.Operation == metav1.ManagedFieldsOperationUpdate
	})
}

// GiveFieldsTo moves the fields of a plain create to the provider's server-side apply manager.
//
// The provider does that itself before an update, but not before its dry run. That would keep every
// field that the program has dropped, and fail the preview of a valid change.
func GiveFieldsTo(ctx context.Context, client dynamic.Interface, stored *Object, manager string) error {
	err := retry.RetryOnConflict(conflictRetry, func() error {
		live, err := get[Object](ctx, client, stored)
		if err != nil || live.UID != stored.UID {
			return err
		}
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(creator), manager)
		if err != nil || patch == nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err = resourceOf(client, stored).Patch(ctx, stored.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
