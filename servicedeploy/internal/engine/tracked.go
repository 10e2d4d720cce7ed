package engine

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/takeover"
)

// trackedObjects are the Kubernetes objects in the stack's state. A run reads them once, and only if it takes something over.
type trackedObjects struct {
	read sync.Once
	all  []takeover.Tracked
	err  error
}

// tracked returns the objects in the stack's state, and marks those that stand for this one. It blocks.
func (c *component) tracked(object plan.Object) ([]takeover.Tracked, error) {
	state := outputs.PerRun[trackedObjects](c.ctx)
	state.read.Do(func() { state.all, state.err = readTracked(c.ctx) })
	if state.err != nil {
		return nil, fmt.Errorf("cannot read the stack's state, to see whether it has imported these objects before: %w", state.err)
	}
	var parent string
	if err := outputs.Await(c.ctx.Context(), c.state.URN(), &parent); err != nil {
		return nil, err
	}
	all := slices.Clone(state.all)
	for i := range all {
		urn := resource.URN(all[i].URN)
		qualified := string(urn.QualifiedType())
		isChild := strings.HasSuffix(qualified, string(resource.URN(parent).Type()+"$"+urn.Type()))
		all[i].Own = urn.Name() == c.plan.LogicalName+object.Suffix && (isChild || slices.Contains(object.AdoptFrom, qualified))
	}
	return all, nil
}

func readTracked(ctx *pulumi.Context) (all []takeover.Tracked, _ error) {
	name := ctx.Stack()
	// A backend of one's own has this one organization, and in its old layout takes no longer name.
	if organization := ctx.Organization(); organization != "organization" {
		name = organization + "/" + ctx.Project() + "/" + name
	}
	var state struct {
		Outputs map[string]struct {
			Type    string
			Outputs session.Tree
		}
	}
	// State in files cannot be read at the instant when this update writes it.
	err := retry.OnError(wait.Backoff{Steps: 10, Duration: 100 * time.Millisecond, Jitter: 1}, func(error) bool { return true }, func() error {
		answer := ctx.InvokeOutput("pulumi:pulumi:readStackResourceOutputs", pulumi.Map{"stackName": pulumi.String(name)},
			pulumi.MapOutput{}, pulumi.InvokeOutputOptions{})
		return outputs.Await(ctx.Context(), answer, &state)
	})
	for urn, entry := range state.Outputs {
		if live := (unstructured.Unstructured{Object: entry.Outputs}); strings.HasPrefix(entry.Type, "kubernetes:") {
			kind := entry.Type[strings.LastIndex(entry.Type, ":")+1:] // That of a patch is no object's kind.
			all = append(all, takeover.Tracked{URN: urn, Kind: kind, Namespace: live.GetNamespace(), Name: live.GetName(), UID: live.GetUID()})
		}
	}
	return all, err
}
