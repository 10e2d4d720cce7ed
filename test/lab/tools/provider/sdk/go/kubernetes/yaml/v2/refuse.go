// Package yaml refuses the objects of the provider's components.
package yaml

import (
	"fmt"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// RegisterResource always fails, and names the way to a full provider.
func RegisterResource(
	_ *pulumi.Context, _, kind, name string, _ kubernetes.UntypedArgs, _ ...pulumi.ResourceOption,
) (pulumi.CustomResource, error) {
	return nil, fmt.Errorf("%s %s: the lab's provider has no YAML, Helm or Kustomize components: name a full one in SERVICEDEPLOY_PROVIDER",
		kind, name)
}
