package release

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
)

func claimObject(namespace, name string) *Object {
	return &Object{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
	}
}

// CheckClaim refuses a change that Kubernetes would, and says what to do about it.
func CheckClaim(ctx context.Context, client dynamic.Interface, wanted *corev1.PersistentVolumeClaim) error {
	live, err := get[corev1.PersistentVolumeClaim](ctx, client, claimObject(wanted.Namespace, wanted.Name))
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	switch field := fixedField(live, wanted); {
	case field == "":
		return nil
	case live.Spec.VolumeName == "":
		return refusef("the claim %[1]s/%[2]s cannot change its %[3]s. It never bound to a volume and holds no data, so delete it and update again:\n"+
			"  kubectl -n %[1]s delete pvc %[2]s\n  pulumi up --refresh", live.Namespace, live.Name, field)
	default:
		return refusef("the claim %s/%s holds data and cannot change its %s; put that back, or add a volume under another Name and copy the data",
			live.Namespace, live.Name, field)
	}
}

// fixedField names a field that differs and that Kubernetes does not let change, or returns "".
func fixedField(live, wanted *corev1.PersistentVolumeClaim) string {
	class, wantedClass := live.Spec.StorageClassName, wanted.Spec.StorageClassName
	// A class that the cluster filled in stays when the program names none. One that the program set would go.
	setByProgram := slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == labels.ClaimManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:storageClassName"`))
	})
	switch {
	case class != nil && (wantedClass == nil && setByProgram || wantedClass != nil && *wantedClass != *class):
		return fmt.Sprintf("storage class from %q", *class)
	case !slices.Equal(live.Spec.AccessModes, wanted.Spec.AccessModes):
		return fmt.Sprintf("access mode from %v", live.Spec.AccessModes)
	case live.Spec.VolumeName == "" && !live.Spec.Resources.Requests.Storage().Equal(*wanted.Spec.Resources.Requests.Storage()):
		return fmt.Sprintf("size from %s", live.Spec.Resources.Requests.Storage())
	default:
		return ""
	}
}

// KeepClaim ends DeleteWithService for a claim, and reports whether it had that.
func KeepClaim(ctx context.Context, client dynamic.Interface, namespace, name string) (freed bool, err error) {
	claim := claimObject(namespace, name)
	err = retry.RetryOnConflict(conflictRetry, func() error {
		live, err := get[Object](ctx, client, claim)
		if err != nil {
			return err
		}
		owners := slices.DeleteFunc(slices.Clone(live.OwnerReferences), func(owner metav1.OwnerReference) bool {
			return owner.Kind == "ConfigMap" && owner.Name == name+labels.ClaimOwnerSuffix
		})
		if freed = len(owners) < len(live.OwnerReferences); !freed {
			return nil
		}
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": live.ResourceVersion, "ownerReferences": owners}})
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err = resourceOf(client, claim).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return freed, err
}
