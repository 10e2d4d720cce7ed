package engine

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
)

// fixedFields would make the provider delete a StatefulSet and create it again. Nothing can stop a replacement
// that deletes first, so the engine must not see a change to them. A step refuses it instead.
var fixedFields = []string{"spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"}

// prepareStatefulSet returns the checks that follow its rollout.
func (c *component) prepareStatefulSet(w *workload, stateful *plan.Stateful) (afterRollout []release.Check) {
	fixed := release.Fixed{Spec: stateful.Fixed}
	first := []release.Step{fixed.BeforeWrite}
	if stateful.Partitioned {
		first, afterRollout = append(first, keepConfigOfOldPods), []release.Check{checkConfigOfOldPods}
	}
	w.steps = release.Steps{BeforeWrite: first}.And(w.steps)
	w.opts = append(w.opts, pulumi.IgnoreChanges(fixedFields))
	if len(stateful.Fixed.VolumeClaimTemplates) > 0 {
		afterRollout = append(afterRollout, fixed.GrowNewClaims)
	}
	return afterRollout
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

// keepConfigOfOldPods refuses a release that stops short of some pods, and ends with the deletion of what they read.
func keepConfigOfOldPods(_ context.Context, _ release.Session, w release.Write) error {
	return requireAll(configref.References(w.SentBefore["spec"]), configref.References(w.Sent["spec"]))
}

// checkConfigOfOldPods is for pods that an update which failed has left on an even older release.
func checkConfigOfOldPods(ctx context.Context, s release.Session, w *release.Workload) error {
	pods, err := release.LivePods(ctx, s, w)
	if err != nil {
		return err
	}
	// Kubernetes and webhooks add references of their own to a pod, but none to what the library made.
	inUse := slices.DeleteFunc(configref.References(outputs.Tree(pods)), func(used configref.Version) bool { return !autoNamed.MatchString(used.Name) })
	return requireAll(inUse, configref.References(outputs.Tree(w.Spec.Template)))
}

var autoNamed = regexp.MustCompile(`-[0-9a-f]{8}$`)

func requireAll(inUse, wanted []configref.Version) error {
	for _, used := range inUse {
		if !slices.Contains(wanted, used) {
			return fmt.Errorf("the pods below the partition still use the %s, which this release drops and Pulumi may delete; release it with WithPartition(0)", used)
		}
	}
	return nil
}
