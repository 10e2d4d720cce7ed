package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
)

// declareClaims follows the registration of the claims.
func (c *component) declareClaims() {
	for _, claim := range c.Claims {
		if c.err != nil {
			return
		}
		declareClaim(c.ctx, claim.Name, namespaceOf(c.Resources[claim.OwnerKey()]))
		if claim.DeleteWithService {
			c.err = c.ctx.RegisterComponentResource(stored.VolumeDataType, c.plan.LogicalName+"-"+claim.Storage, &pulumi.ResourceState{},
				pulumi.Parent(c.state))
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
			claim.DeleteWithService = slices.ContainsFunc(old.Claims, func(was stored.Claim) bool {
				return was.ID() == claim.ID() && was.DeleteWithService
			})
			err = errors.Join(err, c.onCluster(func(ctx context.Context, s session.Session) error { return steps.KeepClaim(ctx, s, claim) }))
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
	if workload := c.plan.Workload; workload != nil && workload.Fixed != nil {
		// The first pod's claim stands for them all.
		for _, template := range workload.Fixed.VolumeClaimTemplates {
			own = append(own, resolve(template.Name+"-"+c.plan.Name+"-0"))
		}
	}
	for _, name := range c.plan.Mounted {
		mounted = append(mounted, resolve(name))
	}
	return own, mounted, err
}

// claimWarnings says what becomes of the claims that had DeleteWithService.
func claimWarnings(before, own, mounted []stored.Claim) (warnings []string) {
	for _, old := range before {
		switch {
		case !old.DeleteWithService || slices.Contains(own, old):
		case slices.ContainsFunc(slices.Concat(own, mounted), func(claim stored.Claim) bool { return claim.ID() == old.ID() }):
			warnings = append(warnings, "the claim "+old.ID()+" no longer has DeleteWithService. Its VolumeData entry goes, and its data stays")
		default:
			warnings = append(warnings, "the claim "+old.ID()+" is DELETED with its data, because it has DeleteWithService. "+
				"To keep it, turn that off in an update of its own first")
		}
	}
	return warnings
}
