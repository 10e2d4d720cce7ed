package register

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
)

// CheckOptions returns opts without those that only depend on nil, and records it if the SDK would
// panic on the rest.
func CheckOptions(problems *problem.List, call string, opts []pulumi.ResourceOption) []pulumi.ResourceOption {
	opts = slices.DeleteFunc(slices.Clone(opts), dependsOnlyOnNil)
	if err := source.CheckOptions(opts); err != nil {
		problems.Addf(call, "%v", err)
	}
	return opts
}

func dependsOnlyOnNil(opt pulumi.ResourceOption) bool {
	defer func() { _ = recover() }() // The SDK cannot read an option with a nil among other things.
	alone, err := pulumi.NewResourceOptions(opt)
	if err != nil || !slices.ContainsFunc(alone.DependsOn, isNil) {
		return false
	}
	dependency, err := pulumi.NewResourceOptions(pulumi.DependsOn(alone.DependsOn))
	return err == nil && reflect.DeepEqual(alone, dependency)
}

// isNil is also true of a nil pointer, such as a failed Deploy returns.
func isNil(r pulumi.Resource) bool { return leaf.IsNil(r) }

// workloadOptions passes on the user's options that only make sense on the workload.
func (c *component) workloadOptions() pulumi.ResourceOption {
	opts := []pulumi.ResourceOption{pulumi.IgnoreChanges(c.options.IgnoreChanges)}
	if c.options.CustomTimeouts != nil {
		opts = append(opts, pulumi.Timeouts(c.options.CustomTimeouts))
	} else if c.Rollout.Timeout > 0 && c.Wait != ByNobody { // The provider also waits where the gate cannot.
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
	if types[0] == jobType {
		return pulumi.Aliases(aliases) // It has no name of ours, so the provider keeps the one it gave.
	}
	return pulumi.Composite(pulumi.Aliases(aliases), pulumi.IgnoreChanges([]string{"metadata.name"}))
}

// withoutDryRun returns text for a field of an adopted object, and is unknown in the preview of its
// adoption. The provider then makes no dry run, which would keep the fields of the old program and fail.
func withoutDryRun[T ~string](c *component, text T) T {
	if !c.plan.Adopt || !c.ctx.DryRun() || c.ctx.RunningWithMocks() {
		return text
	}
	return T(c.plan.Outputs.Add(leaf.Later(func() (any, error) {
		m, err := c.memory()
		if err == nil && m.Format < format {
			err = leaf.ErrUnknown
		}
		return string(text), err
	})))
}

const (
	deploymentType tokens.Type = "kubernetes:apps/v1:Deployment"
	jobType        tokens.Type = "kubernetes:batch/v1:Job"
	serviceType    tokens.Type = "kubernetes:core/v1:Service"
)
