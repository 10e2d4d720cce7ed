package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// newSafe joins what the plan asks for to what only Pulumi can tell.
func (c *component) newSafe(asked *plan.SafeRelease, template *corev1.PodTemplateSpec) *release.Safe {
	safe := &release.Safe{
		Kind: rollout.Kind(c.plan.Workload.Kind), Service: c.plan.Name, Container: asked.Container, Port: asked.Port,
		Checks: asked.Checks, OnCheckFailure: c.OnCheckFailure, Canary: asked.Canary, Soak: asked.Soak,
		Rollback: asked.Rollback, PullFirst: asked.Rollback && asked.Recreates, CountRollback: c.countRollback,
	}
	for _, step := range asked.Steps {
		safe.Steps = append(safe.Steps, release.CanaryStep(step))
	}
	if asked.Timeout != 0 {
		c.Rollout.Timeout = asked.Timeout
	}
	masked := c.masksOf(template)
	safe.Rollout = func(ctx context.Context) (release.Rollout, error) {
		return masked.resolve(ctx, release.Rollout{Options: c.Rollout, StreamLogs: c.StreamLogs}, nil)
	}
	if record := c.Resources[plan.RecordKey]; record != nil {
		safe.Record = func(ctx context.Context) (*release.Object, error) {
			var object release.Object
			if err := outputs.Await(ctx, outputOf(record, "Metadata"), &object.ObjectMeta); err != nil {
				return nil, err
			}
			return &object, nil
		}
	}
	return safe
}

// safelyGated is gated for a safe release.
func (c *component) safelyGated(resource pulumi.CustomResource, identity pulumi.StringOutput, gate release.Gate) mark {
	gate.OnFailure = []release.FailureStep{c.safe.OnFailure}
	m := c.gated(resource, pulumi.Sprintf("%s %s", identity, c.safeIdentity()), gate)
	wait, service := m.wait, c.Resources[plan.ServiceKey]
	m.wait = func(ctx context.Context, s release.Session) error {
		if err := c.closeEarlyGate(); err != nil {
			return err
		}
		if service != nil && c.safe.Rollback {
			applied := &corev1.Service{}
			// An update with --target may have left it out.
			if errors.Join(outputs.Await(ctx, outputOf(service, "Metadata"), &applied.ObjectMeta), outputs.Await(ctx, outputOf(service, "Spec"), &applied.Spec)) == nil {
				c.safe.AppliedService = applied
			}
		}
		return wait(ctx, s)
	}
	return m
}

// safeIdentity is what else makes the gate run again: a change to what it checks, or to the ports that it records.
func (c *component) safeIdentity() pulumi.StringOutput {
	var parts []any
	for _, check := range c.safe.Checks {
		parts = append(parts, check.Fingerprint())
	}
	if service := plan.Find[corev1.Service](c.plan, plan.ServiceKey); c.safe.Rollback && service != nil {
		for _, port := range service.Spec.Ports {
			parts = append(parts, port.Name, port.Port, port.TargetPort.String())
		}
	}
	// Quoted, so that no text of a check is taken for a placeholder.
	return outputs.Table{}.PublicDigest(strconv.QuoteToASCII(fmt.Sprintln(parts...)))
}

// annotateRollbacks puts the count on an object that a rollback may change.
func (c *component) annotateRollbacks(metadata *metav1.ObjectMeta) {
	if c.safe == nil || !c.safe.Rollback {
		return
	}
	metadata.Annotations[stored.RollbacksAnnotation] = c.table.Add(outputs.Later(func() (any, error) {
		memory, err := c.memory()
		return strconv.Itoa(memory.Rollbacks), err
	}))
}

// countRollback can fail without harm, since the next gate also finds a rollback in the cluster.
func (c *component) countRollback() {
	// After another failure, the engine stores nothing more.
	if !outputs.PerRun[earlyGates](c.ctx).failed.Load() {
		_ = c.rememberNow(func(memory *stored.Memory) { memory.Rollbacks++ })
	}
}

// endSafeRelease follows the registration. It removes the canary of an update that ends before its gate, as when
// the Deployment's write is refused.
func (c *component) endSafeRelease() {
	if c.safe == nil {
		return
	}
	if close(c.early.registered); c.err != nil || c.ctx.DryRun() {
		return
	}
	// An output of the context, so that the program waits for it.
	_, resolve, _ := c.ctx.NewOutput()
	go func() {
		defer resolve(nil)
		if outputs.Await(c.ctx.Context(), c.Marker.URN(), new(string)) == nil || c.markerDue.Load() {
			return
		}
		if c.closeEarlyGate() == nil && c.safe.Canary && c.written[plan.WorkloadKey].isPlanned() {
			_ = c.onCluster(func(ctx context.Context, s release.Session) error { // The update has its error already.
				c.safe.SweepAnyway(ctx, s)
				return nil
			})
		}
	}()
}
