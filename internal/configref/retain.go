package configref

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/provider"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// retention leaves the deletion of a draft's versions to Kubernetes, as the package comment describes.
type retention struct {
	*Draft
	ctx *pulumi.Context
	// opts are the user's options, and given is what they add up to.
	opts  []pulumi.ResourceOption
	given *pulumi.ResourceOptions
	// located leads to the version's cluster, once registered is closed.
	located    pulumi.AnyOutput
	registered chan struct{}
}

func (r *retention) connection() (*provider.Connection, error) {
	<-r.registered
	return provider.Await(r.ctx.Context(), r.located)
}

// options returns the options that make Pulumi retain the version, and that run makeRoom before it is created.
func (r *retention) options() (pulumi.ResourceOption, error) {
	prepare, err := outputs.Hook(r.ctx, "prepare the "+r.Subject(), true, func(args *pulumi.ResourceHookArgs) error {
		next := metadataOf(args.NewInputs)
		found, _ := r.connection()
		if found == nil || found.Unreachable != nil || args.NewInputs["metadata"].ContainsUnknowns() {
			return nil
		}
		where := place{found.Cluster, next.Namespace}
		err := where.makeRoom(r.ctx.Context(), Version{r.Kind, next.Name}, r.Name, r.commonLabels(), r.ctx.DryRun())
		if errors.As(err, new(notRetained)) {
			return err
		}
		return nil // The create or the adoption runs into any other error, and says so.
	})
	retain := pulumi.Composite(pulumi.RetainOnDelete(true), pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: prepare}))
	if r.ctx.RunningWithMocks() {
		return retain, err // A transform has a random address, and a test may pin what is registered.
	}
	// Whether a provider only renders files is known too late for an option.
	unlessRendered := func(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
		if found, err := r.connection(); found != nil || err != nil {
			return nil
		}
		args.Opts.RetainOnDelete = r.given.RetainOnDelete
		return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
	}
	return pulumi.Composite(retain, pulumi.Transforms([]pulumi.ResourceTransform{unlessRendered})), err
}

// follow gives the registered version its owner, and has its namespace swept.
func (r *retention) follow(version Resource) {
	r.located = provider.Locate(r.ctx, version.CustomResource.(provider.Source))
	close(r.registered)
	SweepAfter(r.ctx, version.CustomResource, r.located, version.Metadata, func() (bool, error) { return true, r.own(version) })
}

// own registers the version's owner, and ties the two together in the cluster.
func (r *retention) own(version Resource) error {
	if found, err := r.connection(); found == nil && !errors.Is(err, outputs.ErrUnknown) {
		return nil
	}
	var once sync.Once
	adopt := func(owner string) (err error) {
		once.Do(func() { err = r.adopt(version, owner) })
		return err
	}
	// A hook runs even if the update has failed meanwhile.
	hook, err := outputs.Hook(r.ctx, "give an owner to the "+r.Subject(), false, func(args *pulumi.ResourceHookArgs) error {
		return adopt(metadataOf(args.NewInputs).Name)
	})
	if err != nil {
		return err
	}
	written, err := r.registerOwner(version, pulumi.ResourceHooks(&pulumi.ResourceHookBinding{AfterCreate: hook}))
	var owner metav1.ObjectMeta
	if err != nil || outputs.Await(r.ctx.Context(), written, &owner) != nil || r.ctx.DryRun() {
		return err
	}
	// An update with --target may have replaced the version, and left the owner as it was.
	return adopt(owner.Name)
}

// registerOwner makes the owner a sibling, so that it inherits what the version would without this library.
func (r *retention) registerOwner(version Resource, opts ...pulumi.ResourceOption) (pmetav1.ObjectMetaOutput, error) {
	// The digest gives a renamed or moved version another owner, which can exist beside the old one.
	name := pulumi.All(version.URN(), version.Metadata.Name().Elem()).ApplyT(func(v []any) string {
		digest := sha256.Sum256([]byte(v[0].(pulumi.URN)))
		return strings.ReplaceAll(fmt.Sprintf("%s%.200s-%x", stored.VersionOwnerPrefix, v[1], digest[:3]), ".", "-")
	}).(pulumi.StringOutput)
	metadata := pmetav1.ObjectMetaArgs{
		Name: name, Namespace: version.Metadata.Namespace(), Labels: pulumi.ToStringMap(madeByLibrary),
		Annotations: pulumi.StringMap{stored.VersionsOfAnnotation: pulumi.String(r.Name)},
	}
	opts = append(opts, pulumi.Parent(r.given.Parent), pulumi.DeletedWith(r.given.DeletedWith))
	if r.given.Hooks != nil { // A group must hear of it if the owner is refused.
		opts = append(opts, pulumi.ResourceHooks(&pulumi.ResourceHookBinding{OnError: r.given.Hooks.OnError}))
	}
	if explicit := version.CustomResource.(provider.Source).GetProvider(r.resourceType()); explicit != nil {
		opts = append(opts, pulumi.Provider(explicit))
	}
	// An explicit false must reach the owner too, but reads like an option that is not set. So the user's options are
	// applied over a true: the two results agree only where the user has set the option.
	overTrue, err := pulumi.NewResourceOptions(pulumi.RetainOnDelete(true), pulumi.Protect(true), pulumi.Composite(r.opts...))
	if err != nil {
		return pmetav1.ObjectMetaOutput{}, err
	}
	if r.given.RetainOnDelete == overTrue.RetainOnDelete {
		opts = append(opts, pulumi.RetainOnDelete(r.given.RetainOnDelete))
	}
	if r.given.Protect == overTrue.Protect {
		opts = append(opts, pulumi.Protect(r.given.Protect))
	}
	if r.given.Version != "" {
		opts = append(opts, pulumi.Version(r.given.Version))
	}
	if r.given.PluginDownloadURL != "" {
		opts = append(opts, pulumi.PluginDownloadURL(r.given.PluginDownloadURL))
	}
	// It has the version's kind, so that it needs no further permission.
	if r.Kind == KindSecret {
		owner, err := pcorev1.NewSecret(r.ctx, stored.VersionOwnerPrefix+r.Name, &pcorev1.SecretArgs{Metadata: metadata}, opts...)
		if err != nil {
			return pmetav1.ObjectMetaOutput{}, err
		}
		return owner.Metadata, nil
	}
	owner, err := pcorev1.NewConfigMap(r.ctx, stored.VersionOwnerPrefix+r.Name, &pcorev1.ConfigMapArgs{Metadata: metadata}, opts...)
	if err != nil {
		return pmetav1.ObjectMetaOutput{}, err
	}
	return owner.Metadata, nil
}

// adopt makes the empty object of that name an owner of the version in the cluster.
func (r *retention) adopt(version Resource, owner string) error {
	var current metav1.ObjectMeta
	found, _ := r.connection()
	if found == nil || owner == "" || outputs.Await(r.ctx.Context(), version.Metadata, &current) != nil {
		return nil
	}
	err := found.Unreachable
	if err == nil {
		err = place{found.Cluster, current.Namespace}.adopt(r.ctx.Context(), Version{r.Kind, current.Name}, r.commonLabels(), owner)
	}
	if found.Unreachable != nil || cluster.Denied(err) || errors.Is(err, errNotInCluster) {
		return r.ctx.Log.Warn(fmt.Sprintf("%s: %s may stay after a change or a destroy: %v", r.Subject(), current.Name, err), nil)
	}
	return err
}

func metadataOf(object resource.PropertyMap) *metav1.ObjectMeta {
	text := func(key resource.PropertyKey) string {
		value, _ := resource.PropertyPath{"metadata", string(key)}.Get(resource.NewProperty(object))
		if value.IsSecret() {
			value = value.SecretValue().Element
		}
		text, _ := value.V.(string)
		return text
	}
	return &metav1.ObjectMeta{Name: text("name"), Namespace: text("namespace")}
}
