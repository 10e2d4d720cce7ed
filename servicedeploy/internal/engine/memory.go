package engine

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// readMemory blocks until the component is registered.
func (c *component) readMemory() (memory stored.Memory, err error) {
	if c.ctx.RunningWithMocks() {
		return memory, nil
	}
	state, err := storedOutputs(c.ctx, c.state)
	for name, field := range memory.Outputs() {
		if text, ok := state[name].(string); ok {
			err = errors.Join(err, json.Unmarshal([]byte(text), field))
		}
	}
	return memory, err
}

// afterMemory is the option for a resource whose hooks read the memory. The first read needs one of the engine's workers,
// and hooks may be holding them all.
func (c *component) afterMemory() pulumi.ResourceOption {
	read := outputs.Later(func() (any, error) {
		_, err := c.memory()
		return "", err
	})
	return pulumi.DependsOnInputs(read.ApplyT(func(any) []pulumi.Resource { return nil }).(pulumi.ResourceArrayOutput))
}

// writeMemory works once in an update. unknown is for a preview that cannot predict it.
func (c *component) writeMemory(memory stored.Memory, unknown bool) error {
	values := pulumi.Map{}
	for name, field := range memory.Outputs() {
		encoded, err := json.Marshal(field)
		switch {
		case err != nil:
			return err
		case unknown:
			values[name] = outputs.Unknown()
		case name == "job" && memory.Job.Definition != "":
			values[name] = pulumi.ToSecret(pulumi.String(encoded))
		case !reflect.ValueOf(field).Elem().IsZero():
			values[name] = pulumi.String(encoded)
		}
	}
	return c.ctx.RegisterResourceOutputs(c.state, values)
}

// rememberNow changes the memory from a hook that is about to fail, and so takes the place of finish.
func (c *component) rememberNow(change func(*stored.Memory)) error {
	memory, err := c.memory()
	change(&memory)
	if err != nil {
		return err
	} else if err := c.writeMemory(memory, false); err != nil {
		return err
	}
	// The SDK sends the outputs in the background, and the engine stops listening once the hook has failed.
	return wait.PollUntilContextTimeout(c.ctx.Context(), 20*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
		now, err := c.readMemory()
		return now.Job == memory.Job, err
	})
}

// finish runs once the engine is done with the marker, and before it deletes anything.
func (c *component) finish(leftOut bool) error {
	old, err := c.memory()
	if err == nil {
		err = c.giveOldFields()
	}
	// An update that failed or was killed may have left something, even if the program is back to what it was.
	if err == nil && c.releaser != nil && c.job == nil && !c.ctx.DryRun() && !leftOut {
		err = c.interruptibly(func(ctx context.Context, s session.Session) error { return c.releaser.Finish(ctx, s, false) })
	}
	if c.row.fail(err, ""); err != nil {
		return err
	} else if c.releaser != nil && !leftOut {
		c.row.finish()
	}
	next := stored.Memory{Format: stored.Format, Claims: old.Claims, Kept: old.Kept, Network: c.network}
	next.OwnSelector = c.plan.Workload != nil && c.plan.Workload.OwnSelector || leftOut && old.OwnSelector
	if leftOut {
		next.Network = slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Network, c.network))))
	}
	err = c.finishClaims(old, &next, leftOut)
	unknown := errors.Is(err, outputs.ErrUnknown)
	if err != nil && !unknown {
		return err
	}
	// Whether the gate fails decides what is stored.
	unknown = c.ctx.DryRun() && (unknown || c.job != nil && (c.markerDue.Load() || c.written[plan.WorkloadKey].isPlanned()))
	if c.job != nil && leftOut {
		next.Job = old.Job
	} else if c.job != nil && !unknown {
		if next.Job, err = c.job.remember(old.Job); err != nil {
			return err
		}
	}
	return c.writeMemory(next, unknown)
}

// storedOutputs returns the outputs that the engine holds for a registered resource, secrets opened.
// Those of a component are the previous update's, until the program registers new ones.
func storedOutputs(ctx *pulumi.Context, resource pulumi.Resource, opts ...pulumi.InvokeOption) (session.Tree, error) {
	var urn string
	if err := outputs.Await(ctx.Context(), resource.URN(), &urn); err != nil {
		return nil, err
	}
	var result struct{ State session.Tree }
	args := pulumi.Map{"urn": pulumi.String(urn)}
	answer := ctx.InvokeOutput("pulumi:pulumi:getResource", args, pulumi.MapOutput{}, pulumi.InvokeOutputOptions{InvokeOptions: opts})
	err := outputs.Await(ctx.Context(), answer, &result)
	return result.State, err
}
