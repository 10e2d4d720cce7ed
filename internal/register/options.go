package register

import (
	"math"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const defaultTimeout = 10 * time.Minute

// IsNil reports whether a dependency is nil, or a nil pointer such as a failed Deploy returns.
func IsNil(r pulumi.Resource) bool { return leaf.IsNil(r) }

// withoutNilDependencies drops the DependsOn options that hold a nil, on which the SDK would panic.
// Their other entries still reach the children.
func withoutNilDependencies(opts []pulumi.ResourceOption) []pulumi.ResourceOption {
	return slices.DeleteFunc(slices.Clone(opts), func(opt pulumi.ResourceOption) bool {
		alone, err := pulumi.NewResourceOptions(opt)
		return err == nil && slices.ContainsFunc(alone.DependsOn, IsNil)
	})
}

// patience is how long options wait.
func patience(options rollout.Options) time.Duration {
	switch options.Timeout {
	case 0:
		return defaultTimeout
	case rollout.None:
		return math.MaxInt64
	default:
		return options.Timeout
	}
}

// workloadOptions passes on the user's options that only make sense on the workload.
func (c *component) workloadOptions() pulumi.ResourceOption {
	opts := []pulumi.ResourceOption{pulumi.IgnoreChanges(c.options.IgnoreChanges)}
	if c.options.CustomTimeouts != nil {
		opts = append(opts, pulumi.Timeouts(c.options.CustomTimeouts))
	} else if c.Rollout.Timeout > 0 && c.Wait == ByProvider {
		limit := c.Rollout.Timeout.String()
		opts = append(opts, pulumi.Timeouts(&pulumi.CustomTimeouts{Create: limit, Update: limit}))
	}
	return pulumi.Composite(opts...)
}

// adopting returns the options that take over a child of the stack, or of its Deployment, that has
// the same logical name and one of types. Its name in the cluster stays whatever it is.
func (c *component) adopting(suffix string, types ...tokens.Type) pulumi.ResourceOption {
	if !c.plan.Adopt {
		return pulumi.Composite()
	}
	var aliases []pulumi.Alias
	for _, t := range types {
		parents := []tokens.Type{""}
		if t == serviceType {
			parents = append(parents, deploymentType)
		}
		for _, parent := range parents {
			urn := resource.NewURN(tokens.QName(c.ctx.Stack()), tokens.PackageName(c.ctx.Project()), parent, t, c.plan.LogicalName+suffix)
			aliases = append(aliases, pulumi.Alias{URN: pulumi.URN(urn)})
		}
	}
	return pulumi.Composite(pulumi.Aliases(aliases), pulumi.IgnoreChanges([]string{"metadata.name"}))
}

const (
	deploymentType tokens.Type = "kubernetes:apps/v1:Deployment"
	serviceType    tokens.Type = "kubernetes:core/v1:Service"
)
