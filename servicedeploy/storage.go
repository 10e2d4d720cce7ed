package servicedeploy

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Storage is a persistent volume, mounted in the main container.
//
// Kubernetes refuses any change to a claim but a larger Size, and so does the preview. In a StatefulSet a larger Size
// grows each claim and rolls no pod. Kubernetes keeps making new claims at the first size, and each update that changes
// the StatefulSet grows those too.
//
// A preview shows that data with DeleteWithService will go: it deletes a VolumeData entry, and warns if the service
// stays. The line for the claim itself always says "retain". A claim loses its DeleteWithService when the service that
// made it goes or switches to ExistingClaim while the program still mounts it, or when another stack mounts it.
type Storage struct {
	// Name tells the service's volumes apart, and sidecars mount it by this name. The claim is
	// named <service>-<Name>, or in a StatefulSet <Name>-<service>-<number of the pod>. The default is "data".
	Name string
	// MountPath is where the main container sees it. It is required.
	MountPath string
	// SubPath is the folder of the volume that it sees there. The default is all of it.
	SubPath string
	// Size, such as "10Gi", is required for a new claim. It can grow if the class allows that.
	Size string
	// Class is the storage class. The default is the cluster's. See also [NoStorageClass].
	Class string
	// ExistingClaim names a claim to mount instead of making one.
	ExistingClaim pulumi.StringInput
	// AccessMode is ReadWriteOnce by default. That and ReadWriteOncePod have a single writer: they
	// switch the service to Recreate, and allow one replica.
	AccessMode corev1.PersistentVolumeAccessMode
	// DeleteWithService deletes the claim and its data when the service or this volume is removed,
	// or the stack is destroyed. By default the claim stays, and a later update attaches it again.
	// A claim that the program still mounts stays either way.
	DeleteWithService bool
	// Replaces names the claim that the service had before, and lets it start on an empty one. Without it, a preview
	// refuses a rename or a change of kind that would leave that claim's data behind.
	Replaces string
}

// NoStorageClass is the Class of a claim that binds only to a volume which exists already and has no class.
const NoStorageClass = plan.NoClass

// WithStorage adds a persistent volume. It replaces one of the same name. In a StatefulSet each pod gets a
// claim of its own, unless there is an ExistingClaim.
func (b *ServiceDeployment) WithStorage(storage Storage) *ServiceDeployment {
	added := plan.Storage{
		Name: cmp.Or(storage.Name, "data"), MountPath: storage.MountPath, SubPath: storage.SubPath, Size: storage.Size, Class: storage.Class,
		AccessMode: cmp.Or(storage.AccessMode, corev1.ReadWriteOnce), DeleteWithService: storage.DeleteWithService, Replaces: storage.Replaces,
	}
	if storage.ExistingClaim != nil {
		name, ok := b.text("WithStorage: ExistingClaim", storage.ExistingClaim)
		if !ok {
			return b
		}
		added.Claim = &name
	}
	b.model().Storage = pod.Upsert(slices.Clone(b.model().Storage), added, func(s plan.Storage) string { return s.Name })
	return b
}

// WithVolume adds a volume for any number of containers to mount. It replaces one of the same name.
func (b *ServiceDeployment) WithVolume(volume podbuilder.Volume) *ServiceDeployment {
	b.pod().WithVolume(volume)
	return b
}

// WithMount mounts the volume of that name at path in the main container.
func (b *ServiceDeployment) WithMount(volume, path string) *ServiceDeployment {
	b.main().WithMount(volume, path)
	return b
}

// WithSubPathMount is WithMount for one folder or file of the volume.
func (b *ServiceDeployment) WithSubPathMount(volume, subPath, path string) *ServiceDeployment {
	b.main().WithSubPathMount(volume, subPath, path)
	return b
}

// WithReadOnlyMount is WithMount without the right to write.
func (b *ServiceDeployment) WithReadOnlyMount(volume, path string) *ServiceDeployment {
	b.main().WithReadOnlyMount(volume, path)
	return b
}
