package configref

import (
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

var errNilResource = errors.New("a provider or dependency among the options is nil; " +
	"check the error of the call that returned it, or leave it out")

// CheckOptions refuses the nils that the SDK would panic on.
func CheckOptions(opts []pulumi.ResourceOption) (err error) {
	if slices.Contains(opts, nil) {
		return errors.New("an option is nil; leave it out")
	}
	// Even reading the options panics on a nil provider, or on a nil among several dependencies.
	defer func() {
		if recover() != nil {
			err = errNilResource
		}
	}()
	switch options, err := pulumi.NewResourceOptions(opts...); {
	case err != nil:
		return err
	case options.Parent != nil && outputs.IsNil(options.Parent):
		return errors.New("the parent is nil; check the error of the call that returned it")
	case slices.ContainsFunc(options.DependsOn, func(r pulumi.Resource) bool { return outputs.IsNil(r) }):
		return errNilResource
	default:
		return nil
	}
}
