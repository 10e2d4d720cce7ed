package gate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/waitdefaults"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Write is what this update does to one Kubernetes object.
type Write struct {
	planned, created, done atomic.Bool
	// mutated says that the API server stored another spec than it was sent.
	mutated atomic.Bool
}

// Planned reports whether the engine has begun to write the object, or in a preview whether it would.
func (w *Write) Planned() bool { return w != nil && w.planned.Load() }

// Created reports whether the write makes a new object.
func (w *Write) Created() bool { return w.created.Load() }

// Mutated reports whether something like a webhook changed the spec of the new object.
func (w *Write) Mutated() bool { return w.mutated.Load() }

// UnlessPlanned returns value, which comes from the object's outputs. In a preview that would write the
// object it is unknown: a dry run's UID and times are not the update's, and a saved plan would hold it to them.
func (w *Write) UnlessPlanned(ctx *pulumi.Context, value pulumi.StringOutput) pulumi.StringOutput {
	return UnknownInPreview(ctx, value, w.Planned)
}

// UnknownInPreview returns value. A preview has it only if unknown is false once value has resolved.
func UnknownInPreview(ctx *pulumi.Context, value pulumi.StringOutput, unknown func() bool) pulumi.StringOutput {
	if !ctx.DryRun() {
		return value
	}
	return value.ApplyT(func(text string) pulumi.StringOutput {
		if unknown() {
			return leaf.Unknown()
		}
		return pulumi.String(text).ToStringOutput()
	}).(pulumi.StringOutput)
}

type objectKey struct{ resourceType, name string }

// WriteOf returns the record of a resource that has the guard's Watch option.
func (g *Guard) WriteOf(resource pulumi.Resource) *Write {
	return g.write(objectKey{resource.PulumiResourceType(), resource.PulumiResourceName()})
}

func (g *Guard) write(key objectKey) *Write {
	write, _ := g.writes.LoadOrStore(key, &Write{})
	return write.(*Write)
}

func (g *Guard) anyWriteFailed() (failed bool) {
	for _, write := range g.writes.Range {
		failed = failed || write.(*Write).Planned() && !write.(*Write).done.Load()
	}
	return failed
}

// Watch returns the option for every Kubernetes object of the workload. It records the engine's writes,
// and takes the precautions that any object needs. retained says that Pulumi deletes none of them.
func (g *Guard) Watch(waiting Waiting, retained bool) (pulumi.ResourceOption, error) {
	before, err := g.hook("prepare", true, func(args *pulumi.ResourceHookArgs) error {
		write := g.write(objectKey{string(args.Type), args.Name})
		write.planned.Store(true)
		write.created.Store(args.OldInputs == nil)
		return g.prepare(args, waiting, retained)
	})
	if err != nil {
		return nil, err
	}
	after, err := g.hook("finish", false, func(args *pulumi.ResourceHookArgs) error {
		write := g.write(objectKey{string(args.Type), args.Name})
		write.done.Store(true)
		if !write.Created() {
			return nil
		}
		outputs := plain(args.NewOutputs)
		write.mutated.Store(!covers(outputs["spec"], plain(args.NewInputs)["spec"]))
		return g.giveFields(waiting, outputs)
	})
	return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: before, BeforeUpdate: before, AfterCreate: after, AfterUpdate: after}), err
}

func (g *Guard) prepare(args *pulumi.ResourceHookArgs, waiting Waiting, retained bool) error {
	creating, inputs := args.OldInputs == nil, plain(args.NewInputs)
	if inputs["kind"] == "PersistentVolumeClaim" {
		// The provider's dry run would fail a preview with less to say, so this is the one request that a preview makes.
		changed := !creating && !reflect.DeepEqual(inputs["spec"], plain(args.OldInputs)["spec"]) && !args.NewInputs["spec"].ContainsUnknowns()
		var claim corev1.PersistentVolumeClaim
		if !changed && (!creating || g.ctx.DryRun()) || decode(inputs, &claim) != nil {
			return nil
		}
		claim.Namespace = cmp.Or(claim.Namespace, metav1.NamespaceDefault)
		return g.precaution(waiting, "check the claim "+claim.Name, func(c *connection) error { return release.CheckClaim(g.ctx.Context(), c.client, &claim) })
	}
	if !creating || g.ctx.DryRun() {
		return nil
	}
	var object release.Object
	if err := decode(inputs, &object); err != nil {
		return err
	}
	object.Namespace = cmp.Or(object.Namespace, metav1.NamespaceDefault)
	// Pulumi waits for the deletion of anything else, and an auto-named object collides with nothing.
	if object.Annotations[labels.AutoNamed] == "true" && !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Job"}, object.Kind) {
		return nil
	}
	create := release.Create{Object: &object, Retained: retained, Patience: patience(waiting.Options), Progress: waiting.options(g.ctx).OnProgress}
	return g.precaution(waiting, "look for an earlier "+object.Kind, func(c *connection) error { return create.MakeRoom(g.ctx.Context(), c.client) })
}

// patience is never less than the default, since a short timeout was chosen for the new pods alone.
func patience(options rollout.Options) time.Duration {
	return max(options.Timeout, waitdefaults.Timeout)
}

// giveFields does nothing for an object that server-side apply made. outputs are the object's in the stack.
func (g *Guard) giveFields(waiting Waiting, outputs map[string]any) error {
	var object release.Object
	manager, _ := outputs["__fieldManager"].(string)
	if err := decode(outputs, &object); err != nil || !release.NeedsApplyManager(&object, manager) {
		return err
	}
	purpose := fmt.Sprintf("prepare the %s for previews; if one fails on a valid change, run `pulumi up --skip-preview` once", object.Kind)
	return g.precaution(waiting, purpose, func(c *connection) error { return release.GiveFieldsTo(g.ctx.Context(), c.client, &object, manager) })
}

// CureFields is for a resource that an earlier release of the library created.
func (g *Guard) CureFields(waiting Waiting, resource pulumi.Resource) error {
	if g.WriteOf(resource).Planned() || g.ctx.DryRun() {
		return nil
	}
	outputs, err := StoredOutputs(g.ctx, resource)
	if err != nil {
		return err
	}
	return g.giveFields(waiting, outputs)
}

// precaution runs a step that the update can do without, so only its refusal is an error.
func (g *Guard) precaution(waiting Waiting, purpose string, step func(*connection) error) error {
	connection, err := waiting.Cluster.get(g.ctx.Context())
	if err != nil || connection.offline || connection.unknown != nil {
		return nil // The wait says so.
	}
	err = step(connection)
	if err == nil || errors.As(err, new(release.Refusal)) || g.ctx.Context().Err() != nil {
		return err
	}
	return g.ctx.Log.Warn(fmt.Sprintf("Could not %s: %v", purpose, err), &pulumi.LogArgs{Resource: waiting.Status})
}

// covers reports whether stored has everything that was sent, comparing lists by position as the provider does.
func covers(stored, sent any) bool {
	switch sent := sent.(type) {
	case map[string]any:
		entries, _ := stored.(map[string]any)
		for key, entry := range sent {
			if !covers(entries[key], entry) {
				return false
			}
		}
		return true
	case []any:
		items, _ := stored.([]any)
		return len(items) >= len(sent) && slices.EqualFunc(items[:len(sent)], sent, covers)
	default:
		return sent == nil || stored == sent || stored == nil && reflect.ValueOf(sent).IsZero()
	}
}

// plain returns properties with their secrets opened, and nil for what is unknown.
func plain(properties resource.PropertyMap) map[string]any {
	var open func(resource.PropertyValue) (any, bool)
	open = func(value resource.PropertyValue) (any, bool) {
		if value.IsSecret() {
			return value.SecretValue().Element.MapRepl(nil, open), true
		}
		return nil, value.IsComputed() || value.IsOutput()
	}
	return properties.MapRepl(nil, open)
}

func decode(tree map[string]any, into any) error {
	encoded, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

// StoredOutputs returns the outputs that the engine holds for a registered resource, secrets opened.
// Those of a component are the previous update's, until the program registers new ones.
func StoredOutputs(ctx *pulumi.Context, resource pulumi.Resource) (map[string]any, error) {
	var urn string
	if err := leaf.Await(ctx.Context(), resource.URN(), &urn); err != nil {
		return nil, err
	}
	var result struct{ State map[string]any }
	answer := ctx.InvokeOutput("pulumi:pulumi:getResource", pulumi.Map{"urn": pulumi.String(urn)}, pulumi.MapOutput{}, pulumi.InvokeOutputOptions{})
	err := leaf.Await(ctx.Context(), answer, &result)
	return result.State, err
}
