package configref

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/util/retry"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// userKinds are the kinds that can name a version. Each controller is listed before what it makes, so that
// a name which passes from one to the other between two lists is not missed.
var userKinds = []metav1.TypeMeta{
	{APIVersion: "apps/v1", Kind: "Deployment"}, {APIVersion: "apps/v1", Kind: "StatefulSet"}, {APIVersion: "apps/v1", Kind: "DaemonSet"},
	{APIVersion: "apps/v1", Kind: "ReplicaSet"}, {APIVersion: "apps/v1", Kind: "ControllerRevision"},
	{APIVersion: "batch/v1", Kind: "CronJob"}, {APIVersion: "batch/v1", Kind: "Job"}, {APIVersion: "v1", Kind: "Pod"},
	{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"}, {APIVersion: "v1", Kind: string(KindConfigMap)},
}

var madeByLibrary = labels.Set{stored.ManagedByLabel: stored.Library}

// live is a Secret or ConfigMap in the cluster, without its values.
type live = metav1.PartialObjectMetadata

// place is a namespace of a cluster.
type place struct {
	cluster   *cluster.Cluster
	namespace string
}

func objectsIn[T any](p place, kind schema.GroupVersionKind) cluster.Objects[T] {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return cluster.Resource[T](resource).In(p.cluster, cmp.Or(p.namespace, metav1.NamespaceDefault))
}

func (p place) all(kind Kind) cluster.Objects[live] {
	return objectsIn[live](p, schema.GroupVersionKind{Version: "v1", Kind: string(kind)})
}

// users lists the objects that can name a version. If it may not list some kinds, it returns the others, and that error.
func (p place) users(ctx context.Context) (users []*user, denied error) {
	for _, kind := range userKinds {
		var with labels.Set
		if kind.Kind == string(KindConfigMap) {
			with = madeByLibrary
		}
		found, err := objectsIn[*user](p, kind.GroupVersionKind()).List(ctx, with)
		if err != nil && !cluster.Denied(err) {
			return nil, err
		}
		for _, u := range found {
			u.TypeMeta = kind // The items of a list do not carry it.
		}
		users, denied = append(users, found...), errors.Join(denied, err)
	}
	return users, denied
}

// sweep makes the users of each version its owners, so that Kubernetes deletes it along with the last of them.
// It needs no knowledge of the stack: a version that Pulumi has not let go of still has its own owner.
func (p place) sweep(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		objects := map[Version]live{}
		for _, kind := range []Kind{KindSecret, KindConfigMap} {
			found, err := p.all(kind).List(ctx, madeByLibrary)
			if err != nil && !cluster.Denied(err) { // If the stack has any of this kind, adopt has warned.
				return err
			}
			for _, object := range found {
				if isAdopted(object) || strings.HasPrefix(object.Name, stored.VersionOwnerPrefix) {
					objects[Version{kind, object.Name}] = object
				}
			}
		}
		if len(objects) == 0 {
			return nil
		}
		return p.setHolders(ctx, objects)
	})
}

// setHolders updates the owner references of each version in objects, which also has their empty owners.
func (p place) setHolders(ctx context.Context, objects map[Version]live) error {
	users, denied := p.users(ctx)
	if denied != nil && !cluster.Denied(denied) {
		return denied
	}
	needed := holders(users)
	for version, object := range objects {
		if !isAdopted(object) {
			continue
		}
		owners := slices.Clone(object.OwnerReferences)
		if denied == nil {
			owners = slices.DeleteFunc(owners, isHolder)
		} else {
			// An object of a kind that could not be listed may need it, so it stays for as long as a later version does.
			for other, owner := range objects {
				if label, isOwner := owner.Annotations[stored.VersionsOfAnnotation]; isOwner && strings.Contains(version.Name, label) {
					owners = withOwner(owners, reference("v1", string(other.Kind), &owner))
				}
			}
		}
		for _, u := range needed[version] {
			owners = withOwner(owners, reference(u.APIVersion, u.Kind, u))
		}
		if err := p.setOwners(ctx, version.Kind, object, owners); cluster.Denied(err) {
			denied = cmp.Or(denied, err)
		} else if err != nil {
			return err
		}
	}
	return denied
}

// errNotInCluster is for a version or owner that is in the state alone.
var errNotInCluster = errors.New("it or its owner is not in the cluster; run `pulumi up --refresh`")

// adopt gives a version its owner. It finds the version by a list, so that it adopts none which a sweep cannot see.
func (p place) adopt(ctx context.Context, version Version, with labels.Set, ownerName string) error {
	// The state's UID will not do: a reference to an owner that is gone would delete the version.
	owner, err := p.all(version.Kind).Get(ctx, ownerName)
	if apierrors.IsNotFound(err) || err == nil && owner.DeletionTimestamp != nil {
		return errNotInCluster
	} else if err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		found, err := p.all(version.Kind).List(ctx, with)
		for _, object := range found {
			if object.Name == version.Name {
				owners := withOwner(object.OwnerReferences, reference("v1", string(version.Kind), owner))
				return p.setOwners(ctx, version.Kind, object, owners)
			}
		}
		return cmp.Or(err, errNotInCluster)
	})
}

// makeRoom runs before Pulumi creates the version next. label is its name in the program. It deletes a dropped version
// that has the same name, except in a preview, and returns notRetained if Pulumi would delete one that is in use.
func (p place) makeRoom(ctx context.Context, next Version, label string, with labels.Set, preview bool) error {
	found, err := p.all(next.Kind).List(ctx, with)
	found = slices.DeleteFunc(found, func(object live) bool { return !strings.Contains(object.Name, label) })
	if err != nil || len(found) == 0 {
		return err
	}
	if slices.ContainsFunc(found, isVersion) {
		// With fixed names, a version that an earlier update dropped can be in the way.
		for _, object := range found {
			if object.Name == next.Name && isAdopted(object) && !preview && !slices.ContainsFunc(object.OwnerReferences, isNoHolder) {
				return p.setOwners(ctx, next.Kind, object, nil)
			}
		}
		return nil
	}
	users, err := p.users(ctx)
	needed := holders(users)
	for _, object := range found {
		if old := (Version{next.Kind, object.Name}); len(needed[old]) > 0 {
			return notRetained{old, object.Namespace}
		}
	}
	return err
}

// setOwners deletes a version that is left with none. It fails with a conflict if the version has changed.
func (p place) setOwners(ctx context.Context, kind Kind, object live, owners []metav1.OwnerReference) (err error) {
	isNew := func(owner metav1.OwnerReference) bool { return !hasOwner(object.OwnerReferences, owner.UID) }
	if len(owners) == 0 {
		err = p.all(kind).Delete(ctx, object.Name, object.UID)
	} else if len(owners) != len(object.OwnerReferences) || slices.ContainsFunc(owners, isNew) {
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": object.ResourceVersion, "ownerReferences": owners}}
		_, err = p.all(kind).Patch(ctx, object.Name, types.MergePatchType, patch, stored.VersionsManager)
	}
	return utilerrors.FilterOut(err, apierrors.IsNotFound)
}

func isVersion(object live) bool { return object.Labels[stored.VersionLabel] == "true" }

// isAdopted is false for a version that has no owner yet. It may be the current one, so it must get no holder: Kubernetes
// would delete it along with that.
func isAdopted(object live) bool { return isVersion(object) && len(object.OwnerReferences) > 0 }

// isHolder reports whether a sweep added the owner because it names the version.
func isHolder(owner metav1.OwnerReference) bool {
	return slices.Contains(userKinds, metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind}) &&
		(owner.Kind != string(KindConfigMap) || !strings.HasPrefix(owner.Name, stored.VersionOwnerPrefix))
}

func isNoHolder(owner metav1.OwnerReference) bool { return !isHolder(owner) }

func reference(apiVersion, kind string, owner metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}
}

func hasOwner(owners []metav1.OwnerReference, uid types.UID) bool {
	return slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == uid })
}

func withOwner(owners []metav1.OwnerReference, owner metav1.OwnerReference) []metav1.OwnerReference {
	if hasOwner(owners, owner.UID) {
		return owners
	}
	return append(slices.Clip(owners), owner)
}

// notRetained refuses to replace a version whose entry in the state is from before Pulumi retained them.
// Only an update that leaves the version in place can change that entry.
type notRetained struct {
	Version
	namespace string
}

func (n notRetained) Error() string {
	return fmt.Sprintf("the %s is in use, and Pulumi would delete it, because an earlier release of the library made it. "+
		"Run `pulumi up` once with the old values, and then change them. If it may go, or belongs to another stack, run:\n"+
		"  kubectl -n %s label %s %s %s=true", n.Version, n.namespace, strings.ToLower(string(n.Kind)), n.Name, stored.VersionLabel)
}
