package service

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// OwnerUID is the placeholder for the UID of a claim's Owner.
var OwnerUID = leaf.Slot("owner")

// Claim is a PersistentVolumeClaim. Pulumi applies it as a patch and never deletes it, so that it
// survives, and so that a later update can attach it again with any version of the provider.
type Claim struct {
	// Storage is the name that the user gave it.
	Storage string
	Claim   *corev1.PersistentVolumeClaim
	// Owner owns the claim if that goes with the service: Kubernetes then collects the claim with it.
	// It exists either way, or an update that turns the option off could delete it and skip the claim.
	Owner *corev1.ConfigMap
}

// DeleteWithService reports whether Kubernetes collects the claim with its Owner.
func (c Claim) DeleteWithService() bool { return len(c.Claim.OwnerReferences) > 0 }

// singleWriter returns the first volume that only one node can mount.
func (d *Definition) singleWriter() *Storage {
	for i, storage := range d.Storage {
		if storage.AccessMode == corev1.ReadWriteOnce || storage.AccessMode == corev1.ReadWriteOncePod {
			return &d.Storage[i]
		}
	}
	return nil
}

func (r *renderer) addStorage() {
	const call = "WithStorage"
	for _, storage := range r.Storage {
		if objections := validation.IsDNS1123Label(storage.Name); len(objections) > 0 {
			r.problems.Check(call, "storage name", storage.Name, objections)
			continue
		}
		switch storage.AccessMode {
		case corev1.ReadWriteOnce, corev1.ReadWriteOncePod, corev1.ReadWriteMany, corev1.ReadOnlyMany:
		default:
			r.problems.Addf(call, "%q is not an access mode; use ReadWriteOnce, ReadWriteOncePod, ReadWriteMany or ReadOnlyMany", storage.AccessMode)
		}
		claimName := ptr.Deref(storage.Claim, r.Name()+"-"+storage.Name)
		if storage.Claim == nil {
			r.addClaim(claimName, storage)
		} else if storage.Size != "" || storage.Class != "" || storage.DeleteWithService {
			r.problems.Addf(call, "Size, Class and DeleteWithService do not apply to an ExistingClaim; remove them")
		}
		// Appended, so that a volume of the same name is reported and not replaced.
		r.Pod.Volumes = append(r.Pod.Volumes, corev1.Volume{Name: storage.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName},
		}})
		r.Main.Mount(pod.Mount{Volume: storage.Name, Path: storage.MountPath, ReadOnly: storage.AccessMode == corev1.ReadOnlyMany, Call: call})
	}
}

func (r *renderer) addClaim(name string, storage Storage) {
	size, _ := pod.Bytes(&r.problems, "WithStorage", "Size", storage.Size)
	claim := Claim{Storage: storage.Name, Claim: &corev1.PersistentVolumeClaim{
		// The field manager is fixed, so that an update after a destroy owns what the first one set.
		ObjectMeta: r.metadata(name, noWait(map[string]string{labels.FieldManager: labels.ClaimManager})),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{storage.AccessMode},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	}}
	if storage.Class != "" {
		r.problems.Check("WithStorage", "storage class", storage.Class, validation.IsDNS1123Subdomain(storage.Class))
		claim.Claim.Spec.StorageClassName = &storage.Class
	}
	claim.Owner = &corev1.ConfigMap{ObjectMeta: r.metadata(name + labels.ClaimOwnerSuffix)}
	if storage.DeleteWithService {
		claim.Claim.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "v1", Kind: "ConfigMap", Name: claim.Owner.Name, UID: types.UID(OwnerUID), BlockOwnerDeletion: new(true),
		}}
	}
	r.plan.Claims = append(r.plan.Claims, claim)
}
