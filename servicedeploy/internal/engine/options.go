package engine

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// CheckOptions returns opts without those that only depend on nil, and records it if the SDK would
// panic on the rest.
func CheckOptions(problems *problem.List, call string, opts []pulumi.ResourceOption) []pulumi.ResourceOption {
	opts = slices.DeleteFunc(slices.Clone(opts), dependsOnlyOnNil)
	if err := configref.CheckOptions(opts); err != nil {
		problems.Addf(call, "%v", err)
	}
	return opts
}

// RefuseImport records it if the options have one that Pulumi would ignore on a service's component.
func RefuseImport(problems *problem.List, opts []pulumi.ResourceOption) {
	if configref.CheckOptions(opts) != nil {
		return
	}
	if options, err := pulumi.NewResourceOptions(opts...); err == nil && options.Import != nil {
		problems.Addf("pulumi.Import", "it has no effect on a service; remove it, and call AdoptExisting, which finds the live objects by name")
	}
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
func isNil(r pulumi.Resource) bool { return outputs.IsNil(r) }

// childOptions are for every child. The engine passes providers, protection and transforms down
// by itself, but not dependencies.
func (c *component) childOptions(extra ...pulumi.ResourceOption) []pulumi.ResourceOption {
	opts := []pulumi.ResourceOption{pulumi.Parent(c.state), pulumi.DependsOn(c.DependsOn)}
	for _, earlier := range c.After {
		opts = append(opts, pulumi.DependsOn([]pulumi.Resource{earlier.Stash.forPods()}))
	}
	for _, inputs := range c.options.DependsOnInputs {
		opts = append(opts, pulumi.DependsOnInputs(inputs))
	}
	if c.Group != nil && c.Group.hears != nil {
		opts = append(opts, c.Group.hears)
	}
	return append(opts, extra...)
}

// objectOptions are what the plan asks for, and the user's choice of the provider's version.
func (c *component) objectOptions(object plan.Object) pulumi.ResourceOption {
	var opts []pulumi.ResourceOption
	for _, key := range object.After {
		if needed := c.Resources[key]; needed != nil {
			opts = append(opts, pulumi.DependsOn([]pulumi.Resource{needed}))
		}
	}
	if object.Retain {
		opts = append(opts, pulumi.RetainOnDelete(true))
	}
	if c.options.Version != "" {
		opts = append(opts, pulumi.Version(c.options.Version))
	}
	if c.options.PluginDownloadURL != "" {
		opts = append(opts, pulumi.PluginDownloadURL(c.options.PluginDownloadURL))
	}
	if c.plan.Adopt {
		opts = append(opts, pulumi.IgnoreChanges(object.Ignore))
		for _, qualifiedType := range object.AdoptFrom {
			urn := resource.NewURN(tokens.QName(c.ctx.Stack()), tokens.PackageName(c.ctx.Project()), "", tokens.Type(qualifiedType),
				c.plan.LogicalName+object.Suffix)
			opts = append(opts, pulumi.Aliases([]pulumi.Alias{{URN: pulumi.URN(urn)}}))
		}
	}
	return pulumi.Composite(opts...)
}

// workloadOptions passes on the user's options that only make sense on the workload.
func (c *component) workloadOptions() pulumi.ResourceOption {
	opts := []pulumi.ResourceOption{pulumi.IgnoreChanges(c.options.IgnoreChanges)}
	if c.options.CustomTimeouts != nil {
		opts = append(opts, pulumi.Timeouts(c.options.CustomTimeouts))
	} else if c.Rollout.Timeout != 0 && c.Waiter != stored.ByNobody { // The provider also waits where the gate cannot.
		const year = 365 * 24 * time.Hour // It has no way to say "none".
		limit := min(c.Rollout.Limits().Timeout, year).String()
		opts = append(opts, pulumi.Timeouts(&pulumi.CustomTimeouts{Create: limit, Update: limit}))
	}
	return pulumi.Composite(opts...)
}

// ignoredInSpec returns the user's IgnoreChanges as the provider follows them, which is not into a list.
func (c *component) ignoredInSpec() (paths [][]string) {
	for _, text := range c.options.IgnoreChanges {
		if path, _ := resource.ParsePropertyPath(text); len(path) > 0 && path[0] == "spec" { // The engine reports an error.
			paths = append(paths, strings.Split(path.String(), "."))
		}
	}
	return paths
}

// ignoreLater ignores the changes at paths that are known only once the resource's inputs are. Each use sends the whole
// resource to the program once more, so a resource should have one at most.
func ignoreLater(ctx *pulumi.Context, sources ...func() []string) pulumi.ResourceOption {
	if ctx.RunningWithMocks() {
		return pulumi.Composite()
	}
	// Only a transform can set an option this late. The resource's children inherit it, and the SDK never frees it.
	var due atomic.Pointer[[]func() []string]
	due.Store(&sources)
	return pulumi.Transforms([]pulumi.ResourceTransform{
		func(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
			var ignored []string
			for _, paths := range ptr.Deref(due.Swap(nil), nil) {
				ignored = append(ignored, paths()...)
			}
			if len(ignored) == 0 {
				return nil // With a result, the SDK forgets which field depends on which resource.
			}
			args.Opts.IgnoreChanges = slices.Concat(args.Opts.IgnoreChanges, ignored)
			return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
		},
	})
}

// annotationPath names an annotation in a resource option.
func annotationPath(key string) string { return fmt.Sprintf("metadata.annotations[%q]", key) }
