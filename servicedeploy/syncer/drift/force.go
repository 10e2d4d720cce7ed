package drift

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

const (
	forceVariable = "PULUMI_K8S_ENABLE_PATCH_FORCE"
	forceInput    = "enablePatchForce"
)

// forcing is a workspace whose commands take back fields that someone else has edited. Without that, the
// provider fails on a conflict even in a preview. The caller's own workspace stays as it is.
type forcing struct{ auto.Workspace }

func (w forcing) GetEnvVars() map[string]string {
	vars := map[string]string{}
	if _, chosen := os.LookupEnv(forceVariable); !chosen {
		vars[forceVariable] = "true"
	}
	maps.Copy(vars, w.Workspace.GetEnvVars())
	return vars
}

// SelectStack is only called to make an [auto.Stack], and must not change the user's selection.
func (forcing) SelectStack(context.Context, string) error { return nil }

// forcedProviders returns the explicit providers that may have copied forceVariable into their inputs, as
// the SDK's NewProvider does. Pulumi stores a provider's inputs even when it is not a target.
func forcedProviders(steps []apitype.StepEventMetadata) []string {
	var urns []string
	for _, s := range steps {
		if s.Type == providerTypes+"kubernetes" && s.New != nil && s.New.Inputs[forceInput] != nil {
			urns = append(urns, s.URN)
		}
	}
	slices.Sort(urns)
	return slices.Compact(urns)
}
