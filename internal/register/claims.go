package register

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	k8smeta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/service"
)

// volumeDataType stands for the data of a claim with DeleteWithService. The claim's own line in a preview
// always says "retain", and this one says "delete", also when the whole service goes.
const volumeDataType = "servicedeploy:index:VolumeData"

type rememberedClaim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Deleted says that it has DeleteWithService.
	Deleted bool `json:"deleteWithService,omitempty"`
}

func (c rememberedClaim) id() string { return c.Namespace + "/" + c.Name }

func (c *component) addClaims() {
	c.Claims, c.ClaimNames = map[string]pulumi.CustomResource{}, map[string]pulumi.StringOutput{}
	for _, claim := range c.plan.Claims {
		suffix := "-" + claim.Storage
		owner := add(c, corev1.NewConfigMap, suffix+labels.ClaimOwnerSuffix, claim.Owner)
		if owner == nil {
			return
		}
		c.claimOwners = append(c.claimOwners, owner)
		c.plan.Outputs.Bind(service.OwnerUID, gate.UnknownInPreview(c.ctx, owner.Metadata.Uid().Elem(), c.guard.WriteOf(owner).Created))
		gate.DeclareClaim(c.ctx, claim.Claim.Name, namespaceOf(owner.Metadata))
		patch := add(c, corev1.NewPersistentVolumeClaimPatch, suffix, claim.Claim, pulumi.RetainOnDelete(true))
		if patch == nil {
			return
		}
		c.Claims[claim.Storage] = patch
		c.ClaimNames[claim.Storage] = patch.URN().ApplyT(func(pulumi.URN) string { return claim.Claim.Name }).(pulumi.StringOutput)
		if claim.DeleteWithService() && !c.ctx.RunningWithMocks() { // It is only for display, and users' tests list their resources.
			c.err = c.ctx.RegisterComponentResource(volumeDataType, c.plan.LogicalName+suffix, &pulumi.ResourceState{}, pulumi.Parent(c.state))
		}
	}
}

// finishClaims keeps what is still mounted, warns of data that is left behind, and updates next. It
// reports false if a preview cannot know the claims.
func (c *component) finishClaims(old memory, next *memory, leftOut bool) (known bool, err error) {
	own, mounted, err := c.resolveClaims()
	if errors.Is(err, leaf.ErrUnknown) {
		return !c.ctx.DryRun(), nil
	} else if err != nil {
		return false, err
	}
	next.Kept = nil
	for _, claim := range mounted {
		if gate.IsDeclared(c.ctx, claim.Namespace, claim.Name) {
			continue
		}
		next.Kept = append(next.Kept, claim.id())
		if claim.Deleted = true; !c.ctx.DryRun() && !slices.Contains(old.Kept, claim.id()) {
			if err := c.guard.KeepClaim(c.waiting(), claim.Namespace, claim.Name, slices.Contains(old.Claims, claim)); err != nil {
				return false, err
			}
		}
	}
	if leftOut {
		return true, nil
	}
	next.Claims = own
	for _, warning := range claimWarnings(old.Claims, own, mounted) {
		err = errors.Join(err, c.ctx.Log.Warn(c.plan.Subject+": "+warning, &pulumi.LogArgs{Resource: c.state}))
	}
	return true, err
}

func (c *component) resolveClaims() (own, mounted []rememberedClaim, err error) {
	for i, owner := range c.claimOwners {
		var metadata k8smeta.ObjectMeta
		if err := leaf.Await(c.ctx.Context(), owner.Metadata, &metadata); err != nil {
			return nil, nil, err
		}
		own = append(own, rememberedClaim{
			cmp.Or(metadata.Namespace, k8smeta.NamespaceDefault), strings.TrimSuffix(metadata.Name, labels.ClaimOwnerSuffix), c.plan.Claims[i].DeleteWithService(),
		})
	}
	for _, name := range c.plan.Mounted {
		var claim rememberedClaim
		if err := errors.Join(
			leaf.Await(c.ctx.Context(), c.namespace, &claim.Namespace),
			leaf.Await(c.ctx.Context(), c.plan.Outputs.Input(name).ToStringOutput(), &claim.Name),
		); err != nil {
			return nil, nil, err
		}
		mounted = append(mounted, claim)
	}
	return own, mounted, nil
}

// claimWarnings says what becomes of the data in the claims that the service made before.
func claimWarnings(before, own, mounted []rememberedClaim) (warnings []string) {
	among := func(claims []rememberedClaim, claim rememberedClaim) bool {
		return slices.ContainsFunc(claims, func(other rememberedClaim) bool { return other.id() == claim.id() })
	}
	added := slices.IndexFunc(own, func(claim rememberedClaim) bool { return !among(before, claim) })
	for _, old := range before {
		fate := "stays behind with its data"
		if old.Deleted {
			fate = "is DELETED with its data, because it has DeleteWithService"
		}
		switch {
		case among(own, old) || among(mounted, old):
			if old.Deleted && !slices.Contains(own, old) {
				warnings = append(warnings, fmt.Sprintf("the claim %s no longer has DeleteWithService. Its VolumeData entry goes, and its data stays", old.id()))
			}
		case added >= 0 && own[added].Namespace == old.Namespace:
			warnings = append(warnings, fmt.Sprintf("it moves to the claim %s, which starts empty, and %s %s. "+
				"To keep using the data, mount it with Storage{ExistingClaim: pulumi.String(%q)}", own[added].id(), old.id(), fate, old.Name))
		case added >= 0:
			warnings = append(warnings, fmt.Sprintf("it moves to the claim %s, which starts empty, and %s %s. "+
				"A claim cannot change its namespace, so copy the data", own[added].id(), old.id(), fate))
		case old.Deleted:
			warnings = append(warnings, fmt.Sprintf("the claim %s %s. To keep it, turn that off in an update of its own first", old.id(), fate))
		}
	}
	return warnings
}
