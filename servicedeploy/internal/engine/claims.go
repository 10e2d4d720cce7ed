package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
)

// declareClaims follows the registration of the claims.
func (c *component) declareClaims() {
	if c.ctx.RunningWithMocks() {
		return // Nothing is deleted there, and users' tests list their resources.
	}
	for _, claim := range c.Claims {
		if c.err != nil {
			return
		}
		declareClaim(c.ctx, claim.Name, namespaceOf(c.Resources[claim.OwnerKey()]))
		if claim.DeleteWithService {
			c.err = c.ctx.RegisterComponentResource(stored.VolumeDataType, c.plan.LogicalName+"-"+claim.Storage, &pulumi.ResourceState{}, pulumi.Parent(c.state))
		}
	}
}

// finishClaims keeps what is still mounted, warns of data that is left behind, and updates next.
func (c *component) finishClaims(old stored.Memory, next *stored.Memory, leftOut bool) error {
	own, mounted, err := c.resolveClaims()
	if err != nil {
		return err
	}
	next.Kept = nil
	for _, claim := range mounted {
		if isDeclared(c.ctx, claim) {
			continue
		}
		next.Kept = append(next.Kept, claim.ID())
		if !c.ctx.DryRun() && !slices.Contains(old.Kept, claim.ID()) {
			claim.DeleteWithService = slices.ContainsFunc(old.Claims, func(was stored.Claim) bool { return was.ID() == claim.ID() && was.DeleteWithService })
			err = errors.Join(err, c.onCluster(func(ctx context.Context, s release.Session) error { return release.KeepClaim(ctx, s, claim) }))
		}
	}
	if leftOut {
		return err
	}
	next.Claims = own
	for _, warning := range claimWarnings(old.Claims, own, mounted) {
		err = errors.Join(err, c.ctx.Log.Warn(c.plan.Subject+": "+warning, &pulumi.LogArgs{Resource: c.state}))
	}
	return err
}

func (c *component) resolveClaims() (own, mounted []stored.Claim, err error) {
	for _, claim := range c.Claims {
		var owner metav1.ObjectMeta
		err = errors.Join(err, outputs.Await(c.ctx.Context(), outputOf(c.Resources[claim.OwnerKey()], "Metadata"), &owner))
		own = append(own, stored.Claim{
			Namespace: cmp.Or(owner.Namespace, metav1.NamespaceDefault), Name: strings.TrimSuffix(owner.Name, stored.ClaimOwnerSuffix),
			DeleteWithService: claim.DeleteWithService,
		})
	}
	resolve := func(name string) (claim stored.Claim) {
		// The program's own namespace is known even if the update has left the workload out.
		namespace := c.plan.Outputs.Input(c.plan.Address.Namespace).ToStringOutput()
		if c.plan.Address.Namespace == "" {
			namespace = namespaceOf(c.Resources[plan.WorkloadKey])
		}
		err = errors.Join(err, outputs.Await(c.ctx.Context(), namespace, &claim.Namespace),
			outputs.Await(c.ctx.Context(), c.plan.Outputs.Input(name).ToStringOutput(), &claim.Name))
		return claim
	}
	if workload := c.plan.Workload; workload != nil && workload.Stateful != nil {
		// The first pod's claim stands for them all.
		for _, template := range workload.Stateful.Fixed.VolumeClaimTemplates {
			own = append(own, resolve(template.Name+"-"+c.plan.Name+"-0"))
		}
	}
	for _, name := range c.plan.Mounted {
		mounted = append(mounted, resolve(name))
	}
	return own, mounted, err
}

// claimWarnings says what becomes of the data in the claims that the service made before.
func claimWarnings(before, own, mounted []stored.Claim) (warnings []string) {
	among := func(claims []stored.Claim, claim stored.Claim) bool {
		return slices.ContainsFunc(claims, func(other stored.Claim) bool { return other.ID() == claim.ID() })
	}
	added := slices.IndexFunc(own, func(claim stored.Claim) bool { return !among(before, claim) })
	for _, old := range before {
		fate := "stays behind with its data"
		if old.DeleteWithService {
			fate = "is DELETED with its data, because it has DeleteWithService"
		}
		switch {
		case among(own, old) || among(mounted, old):
			if old.DeleteWithService && !slices.Contains(own, old) {
				warnings = append(warnings, fmt.Sprintf("the claim %s no longer has DeleteWithService. Its VolumeData entry goes, and its data stays", old.ID()))
			}
		case added >= 0 && own[added].Namespace == old.Namespace:
			warnings = append(warnings, fmt.Sprintf("it moves to the claim %s, which starts empty, and %s %s. "+
				"To keep using the data, mount it with Storage{ExistingClaim: pulumi.String(%q)}", own[added].ID(), old.ID(), fate, old.Name))
		case added >= 0:
			warnings = append(warnings, fmt.Sprintf("it moves to the claim %s, which starts empty, and %s %s. "+
				"A claim cannot change its namespace, so copy the data", own[added].ID(), old.ID(), fate))
		case old.DeleteWithService:
			warnings = append(warnings, fmt.Sprintf("the claim %s %s. To keep it, turn that off in an update of its own first", old.ID(), fate))
		}
	}
	return warnings
}
