package servicedeploy

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// NewScope lets one stack hold several copies of an application, each in a namespace or cluster of its own.
// Pass the result as an option to everything in one copy: services, groups, Secrets, ConfigMaps and resources
// of your own. Their names in Pulumi then no longer collide with those of another copy.
//
// The option sets the parent. So moving what is deployed into a scope, or renaming one, needs [pulumi.Aliases].
// opts apply to the scope, and its providers reach all that is in it.
func NewScope(ctx *pulumi.Context, name string, opts ...pulumi.ResourceOption) (pulumi.ResourceOption, error) {
	var problems problem.List
	opts = checkFinalCall(&problems, "NewScope", ctx, opts)
	problems.Check("NewScope", "name", name, validation.IsDNS1123Label(name))
	if err := problems.Err(fmt.Sprintf("scope %q", name)); err != nil {
		return nil, err
	}
	scope := &pulumi.ResourceState{}
	if err := ctx.RegisterComponentResource(stored.ScopeTypePrefix+name, name, scope, opts...); err != nil {
		return nil, err
	}
	return pulumi.Parent(scope), ctx.RegisterResourceOutputs(scope, pulumi.Map{})
}
