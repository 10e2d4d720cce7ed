package register

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
)

// format is the version of what a component stores. Format 1 has no outputs.
const format = 2

// memory is what a component keeps from one update to the next, as its outputs. It is the only part of
// the old state that a program can read before it registers a resource.
type memory struct {
	Format int
	// Claims are those that the service makes.
	Claims []rememberedClaim
	// Kept has the namespace/name of each other claim that it mounts, once that is known to stay.
	Kept []string
	Job  rememberedJob
}

// rememberedJob is stored as a secret if it has a Definition.
type rememberedJob struct {
	// Attempt goes up when a Job that has not changed must run again.
	Attempt int `json:"attempt,omitempty"`
	// UID and Definition, a digest, are set for a Job that differs from the program: an adopted or a mutated one.
	UID        string `json:"uid,omitempty"`
	Definition string `json:"definition,omitempty"`
}

// fields names the outputs. Each is JSON text, so that a preview can leave it unknown by itself.
func (m *memory) fields() map[string]any {
	return map[string]any{"format": &m.Format, "claims": &m.Claims, "kept": &m.Kept, "job": &m.Job}
}

// readMemory blocks until the component is registered.
func (c *component) readMemory() (m memory, err error) {
	if c.ctx.RunningWithMocks() {
		return m, nil
	}
	outputs, err := gate.StoredOutputs(c.ctx, c.state)
	for name, field := range m.fields() {
		if text, ok := outputs[name].(string); ok {
			err = errors.Join(err, json.Unmarshal([]byte(text), field))
		}
	}
	return m, err
}

// writeMemory works once in an update. unknown names the outputs that a preview cannot predict.
func (c *component) writeMemory(m memory, unknown ...string) error {
	outputs := pulumi.Map{}
	for name, field := range m.fields() {
		encoded, err := json.Marshal(field)
		if err != nil {
			return err
		}
		if text := string(encoded); text != "null" && text != "{}" && text != "0" {
			outputs[name] = pulumi.String(text)
		}
	}
	if m.Job.Definition != "" {
		outputs["job"] = pulumi.ToSecret(outputs["job"])
	}
	for _, name := range unknown {
		outputs[name] = leaf.Unknown()
	}
	return c.ctx.RegisterResourceOutputs(c.state, outputs)
}

// rememberFailure makes the next update replace the Job, even if it is gone by then.
func (c *component) rememberFailure() error {
	m, err := c.memory()
	if err != nil {
		return err
	}
	m.Job = rememberedJob{Attempt: c.attempt + 1}
	if err := c.writeMemory(m); err != nil {
		return err
	}
	// The SDK sends the outputs in the background, and the engine stops listening once the hook has failed.
	return wait.PollUntilContextTimeout(c.ctx.Context(), 20*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
		stored, err := c.readMemory()
		return stored.Job == m.Job, err
	})
}

// finish runs once the engine is done with the marker, and before it deletes anything.
func (c *component) finish(leftOut bool) error {
	old, err := c.memory()
	if err != nil {
		return err
	}
	for _, consumer := range c.consumers {
		if err := c.guard.KeepInUse(c.waiting(), consumer, leftOut); err != nil {
			return err
		}
	}
	if old.Format < format {
		for _, object := range c.objects {
			if err := c.guard.CureFields(c.waiting(), object); err != nil {
				return err
			}
		}
	}
	next := old
	next.Format = format
	var unknown []string
	if known, err := c.finishClaims(old, &next, leftOut); err != nil {
		return err
	} else if !known {
		unknown = append(unknown, "claims", "kept")
	}
	if c.Job == nil {
		next.Job = rememberedJob{}
	} else if c.ctx.DryRun() && (c.guard.MarkerDue() || c.guard.WriteOf(c.Job).Planned()) {
		unknown = slices.Collect(maps.Keys(next.fields())) // A failure stores the old values.
	} else if next.Job, err = c.finishJob(old.Job); err != nil {
		return errors.Join(err, c.rememberFailure())
	}
	return c.writeMemory(next, unknown...)
}
