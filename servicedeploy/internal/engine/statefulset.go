package engine

import (
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// fixedFields would make the provider delete a StatefulSet and create it again. Nothing can stop a replacement
// that deletes first, so the engine must not see a change to them. A step refuses it instead.
var fixedFields = []string{"spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"}

// keepSelector does the same for another workload of a fixed name, if its selector is or was not the default.
func (c *component) keepSelector(w *draft) {
	paths := []string{"spec.selector"}
	if c.plan.Adopt || c.plan.Workload.OwnSelector {
		w.opts = append(w.opts, pulumi.IgnoreChanges(paths))
		return
	}
	w.ignored = append(w.ignored, func() []string {
		if memory, _ := c.memory(); memory.OwnSelector { // finish reports the error.
			return paths
		}
		return nil
	})
}

func (c *component) podHost(set pulumi.CustomResource, service string) func(int) pulumi.StringOutput {
	table := maps.Clone(c.table)
	address := c.plan.Address
	if address.Namespace == "" {
		address.Namespace = table.Add(namespaceOf(set))
	}
	return func(number int) pulumi.StringOutput {
		return table.Input(address.PodHost(plan.WorkloadName, service, number)).ToStringOutput()
	}
}
