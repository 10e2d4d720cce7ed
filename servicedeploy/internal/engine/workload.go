package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
)

// workload is a plan's workload on its way to Pulumi. Its Value is a copy, which a lifecycle may change.
type workload struct {
	plan.Object
	metadata *metav1.ObjectMeta
	steps    release.Steps
	opts     []pulumi.ResourceOption
}

// lifecycles prepare a workload, and return what makes the marker once it is registered.
var lifecycles = map[plan.Lifecycle]func(*component, *workload) func(pulumi.CustomResource) mark{
	plan.KeepsRunning:   keepsRunning,
	plan.RunsOnce:       runsOnce,
	plan.RunsOnSchedule: runsOnSchedule,
}

// addWorkload registers the workload once prerequisites exist, then its companions, and then the marker.
func (c *component) addWorkload(prerequisites []pulumi.Resource) {
	if c.err != nil {
		return
	}
	w := &workload{Object: c.plan.Objects[slices.IndexFunc(c.plan.Objects, func(o plan.Object) bool { return o.Stage == plan.Running })]}
	w.Value = w.Value.(runtime.Object).DeepCopyObject()
	w.metadata = w.Value.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	c.concealSecrets(w)
	marker := lifecycles[c.plan.Workload.Lifecycle](c, w)
	defer c.endSafeRelease()
	if c.add(w.Object, w.steps, append(w.opts, pulumi.DependsOn(prerequisites), c.workloadOptions())...); c.err != nil {
		return
	}
	resource := c.Resources[plan.WorkloadKey]
	if stateful := c.plan.Workload.Stateful; stateful != nil {
		c.PodHost = c.podHost(resource, stateful.Fixed.ServiceName)
	}
	if c.safe != nil {
		// The old pods keep their Service for as long as the new ones are on trial.
		c.addNetwork(pulumi.DependsOn([]pulumi.Resource{resource}))
	}
	c.addStage(plan.Companion)
	if c.plan.Address.Namespace == "" { // The pod could not compare namespaces, because the provider chooses its own.
		for _, object := range c.plan.Config {
			if object.Namespace != nil {
				c.checks = append(c.checks, object.NameIn(c.plan.Subject, fromMetadata(resource, (*metav1.ObjectMeta).GetNamespace)))
			}
		}
	}
	c.addMarker(marker(resource))
}

func keepsRunning(c *component, w *workload) func(pulumi.CustomResource) mark {
	template := c.plan.Workload.Template(w.Value)
	pod.HideOutput(&template.Spec, &c.table, c.chooseWaiter(w.metadata))
	var minReplicas int32
	if scale := c.plan.Workload.Scale; scale != nil {
		w.steps = release.Handover{Service: c.plan.Name, Autoscaled: scale.Autoscaled, External: scale.External, Least: scale.Least, Most: scale.Most}.Steps()
		if scale.Autoscaled {
			minReplicas = scale.Least
		}
	}
	if c.plan.Adopt {
		w.steps.BeforeWrite = append(w.steps.BeforeWrite, release.DropDefaultStrategy)
	}
	if asked := c.plan.Workload.Safe; asked != nil {
		c.safe, c.early = c.newSafe(asked, template), &earlyGate{registered: make(chan struct{})}
		c.annotateRollbacks(w.metadata)
		// First, since a canary that fails must leave the replica count alone too.
		w.steps = release.Steps{BeforeWrite: []release.Step{c.safe.BeforeWrite}}.And(w.steps)
		if asked.Canary || asked.Rollback {
			w.steps.AfterWrite = append(w.steps.AfterWrite, c.openEarlyGate)
		}
	}
	var afterRollout []release.Check
	if stateful := c.plan.Workload.Stateful; stateful != nil {
		afterRollout = c.prepareStatefulSet(w, stateful)
	}
	return func(resource pulumi.CustomResource) mark {
		// The digest tells apart two writes within one second, and sees what is not in the workload.
		identity := pulumi.Sprintf("%s %s", lastWrite(resource), c.table.PublicDigest([]any{specOf(w.Value), minReplicas, c.Waiter}))
		gate := release.Gate{Checks: append(c.rolloutChecks(template, minReplicas), afterRollout...)}
		if c.safe != nil {
			return c.safelyGated(resource, identity, gate)
		}
		return c.gated(resource, identity, gate)
	}
}

func runsOnSchedule(c *component, _ *workload) func(pulumi.CustomResource) mark {
	return func(resource pulumi.CustomResource) mark {
		return mark{identity: unknownInPreview(c.ctx, uidOf(resource), c.written[plan.WorkloadKey].created.Load)}
	}
}

// chooseWaiter turns the provider's wait off, unless it is wanted or the gate cannot take its place. It
// returns whether the provider waits.
func (c *component) chooseWaiter(workload *metav1.ObjectMeta) pulumi.BoolOutput {
	switch c.Waiter {
	case stored.ByGate:
		for key, value := range noProviderWait {
			workload.Annotations[key] = c.table.Add(c.unlessUnreachable(value))
		}
		return c.unreachable()
	case stored.ByNobody:
		maps.Copy(workload.Annotations, noProviderWait)
	case stored.ByProvider:
	}
	return pulumi.Bool(c.Waiter == stored.ByProvider).ToBoolOutput()
}

// rolloutChecks has the wait for the pods, if that is up to the gate.
func (c *component) rolloutChecks(template *corev1.PodTemplateSpec, minReplicas int32) []release.Check {
	if c.Waiter != stored.ByGate {
		return nil
	}
	wait := release.Rollout{
		Options: c.Rollout, StreamLogs: c.StreamLogs, MinReplicas: minReplicas, Members: c.plan.Workload.Members, UntilPodsGone: c.plan.Workload.Suspended,
	}
	masked := c.masksOf(template)
	var checks []release.Check
	if scale := c.plan.Workload.Scale; c.Always && scale != nil && scale.Least > 0 && !scale.External {
		checks = append(checks, release.RequireAwake)
	}
	return append(checks, func(ctx context.Context, s release.Session, w *release.Workload) error {
		if len(c.services) > 0 {
			// The last release that passed may be a workload which this update replaces.
			release.WarnOfRivals(ctx, s, w, c.lastPassed)
			if err := outputs.Await(ctx, c.services.ToStringArrayOutput(), &wait.Services); err != nil {
				return err
			}
		}
		if c.safe == nil {
			return masked.around(wait)(ctx, s, w)
		}
		resolved, err := masked.resolve(ctx, wait, nil)
		if err != nil {
			return err
		}
		return c.safe.Judge(ctx, s, w, resolved)
	})
}

func (c *component) gated(resource pulumi.CustomResource, identity pulumi.StringOutput, gate release.Gate) mark {
	if c.Always && c.Waiter == stored.ByGate {
		identity = neverTheSame(c.ctx, identity)
	}
	return mark{identity: identity, workload: c.written[plan.WorkloadKey], wait: judge(resource, gate)}
}

// judge runs gate on a workload's outputs. It is nil if the gate has no checks.
func judge(resource pulumi.CustomResource, gate release.Gate) func(context.Context, release.Session) error {
	if len(gate.Checks) == 0 {
		return nil
	}
	return func(ctx context.Context, s release.Session) error {
		applied, err := appliedWorkload(ctx, resource)
		if err != nil {
			return err
		}
		return gate.Run(ctx, s, applied)
	}
}

func appliedWorkload(ctx context.Context, resource pulumi.CustomResource) (*release.Workload, error) {
	var w release.Workload
	return &w, errors.Join(outputs.Await(ctx, outputOf(resource, "Kind"), &w.Kind),
		outputs.Await(ctx, outputOf(resource, "Metadata"), &w.Metadata), outputs.Await(ctx, outputOf(resource, "Spec"), &w.Spec))
}
