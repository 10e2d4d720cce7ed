package source

import (
	"errors"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// usableOptions returns opts without nil dependencies, and records the other nils as problems.
// The SDK would panic on any of them.
func usableOptions(problems *problem.List, opts []pulumi.ResourceOption) []pulumi.ResourceOption {
	isNil := func(r pulumi.Resource) bool { return leaf.IsNil(r) }
	var usable []pulumi.ResourceOption
	for _, opt := range opts {
		if opt == nil {
			problems.Addf("Deploy", "an option is nil; leave it out")
			continue
		}
		switch alone, err := inspect(opt); {
		case err != nil:
			problems.Addf("Deploy", "%v", err)
		case alone.Parent != nil && isNil(alone.Parent):
			problems.Addf("Deploy", "the parent is nil; check the error of the call that returned it")
		case slices.ContainsFunc(alone.DependsOn, isNil):
			dependencies := slices.DeleteFunc(slices.Clone(alone.DependsOn), isNil)
			if alone.DependsOn = nil; !saysNothing(alone) {
				problems.Addf("Deploy", "a composite option depends on a nil resource; pass its DependsOn as an option of its own")
			}
			usable = append(usable, pulumi.DependsOn(dependencies))
		default:
			usable = append(usable, opt)
		}
	}
	return usable
}

// inspect returns what opt says. The SDK has no way to see a nil provider but to panic on it.
func inspect(opt pulumi.ResourceOption) (options *pulumi.ResourceOptions, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("an option holds a nil provider; check the error of the call that returned it")
		}
	}()
	return pulumi.NewResourceOptions(opt)
}

// saysNothing reports whether options are all at their defaults.
func saysNothing(options *pulumi.ResourceOptions) bool {
	empty, err := pulumi.NewResourceOptions()
	return err == nil && reflect.DeepEqual(options, empty)
}
