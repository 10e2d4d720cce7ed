package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checks"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// draft is a plan's workload on its way to Pulumi. Its Value is a copy, which a lifecycle may change.
type draft struct {
	plan.Object
	metadata *metav1.ObjectMeta
	around   steps.Steps
	opts     []pulumi.ResourceOption
	// ignored are for ignoreLater.
	ignored []func() []string
}

// lifecycles prepare a workload, and return what makes the marker once it is registered.
var lifecycles = map[plan.Lifecycle]func(*component, *draft) func(pulumi.CustomResource) mark{
	plan.KeepsRunning:   keepsRunning,
	plan.RunsOnce:       runsOnce,
	plan.RunsOnSchedule: runsOnSchedule,
}

// addWorkload registers the workload once the prerequisites of its services exist. It returns what registers the rest,
// once their Services are.
func (c *component) addWorkload(services ...*component) (finish func()) {
	if c.err != nil {
		return func() {}
	}
	w := &draft{Object: c.plan.Objects[slices.IndexFunc(c.plan.Objects, func(o plan.Object) bool { return o.Stage == plan.Running })]}
	w.Value = w.Value.(runtime.Object).DeepCopyObject()
	w.metadata = w.Value.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	c.concealSecrets(w)
	marker := lifecycles[c.plan.Workload.Lifecycle](c, w)
	c.releaser = c.newReleaser(w)
	if c.Group != nil {
		c.Group.proof.add(c, w)
	}
	c.row.release.Store(c.releaser.Release)
	// What can refuse the write comes before anything that a release changes.
	around := c.firstSteps(w, services).And(c.releaser.around(w.around))
	for _, service := range services {
		w.opts = append(w.opts, pulumi.DependsOn(slices.Clone(service.children)), service.afterMemory())
	}
	// Only the transform shows that its inputs have resolved, so it waits for its turn there.
	registered := make(chan pulumi.Resource, 1)
	inTurn := func() []string { c.takeTurn(registered); return nil }
	late := ignoreLater(c.ctx, append(w.ignored, c.pinnedFields, inTurn)...)
	if c.add(w.Object, around, append(w.opts, c.workloadOptions(), c.afterMemory(), late)...); c.err != nil {
		return func() {}
	}
	resource := c.Resources[plan.WorkloadKey]
	c.releaser.resource = resource
	registered <- resource
	c.abandonUnlessWritten(c.releaser, c.written[plan.WorkloadKey], c.row, string(c.plan.Workload.Kind))
	if fixed := c.plan.Workload.Fixed; fixed != nil {
		c.PodHost = c.podHost(resource, fixed.ServiceName)
	}
	return func() {
		c.addCompanions(resource)
		if c.err == nil {
			c.addMarker(func() mark { return marker(resource) })
		}
	}
}

func (c *component) addCompanions(resource pulumi.CustomResource) {
	var around steps.Steps
	if c.plan.Workload.Safety.Guarded() {
		around.BeforeWrite = []steps.Step{c.releaser.Hold}
	}
	for _, object := range c.plan.Objects {
		if object.Stage == plan.Companion {
			c.add(object, around, pulumi.DependsOn([]pulumi.Resource{resource}))
		}
	}
	if c.plan.Address.Namespace == "" { // The pod could not compare namespaces, because the provider chooses its own.
		for _, object := range c.plan.Config {
			if object.Namespace != nil {
				c.checks = append(c.checks, object.NameIn(c.plan.Subject, fromMetadata(resource, (*metav1.ObjectMeta).GetNamespace)))
			}
		}
	}
}

func (c *component) newReleaser(w *draft) *releaser {
	asked, scale := c.plan.Workload, ptr.Deref(c.plan.Workload.Scale, plan.Scale{Least: 1})
	r := &releaser{
		owner: c.Resources[plan.RecordKey], masks: c.masksOf(podOf(w.Value)), awaitNeeds: c.awaitConditions(plan.Prerequisite),
		access: map[pulumi.CustomResource]*write{},
		wait: workload.Rollout{
			Options: c.Rollout, StreamLogs: c.StreamLogs, MinReplicas: c.minReplicas(), Members: asked.Members,
			UntilPodsGone: asked.Suspended,
		},
	}
	for _, object := range c.plan.Objects {
		if c.guardsAccess(object) {
			r.access[c.Resources[object.Key]] = c.written[object.Key]
		}
	}
	r.origin = c.origin(w)
	r.recall = c.readRecall(w, r.origin)
	refuses, err := refusesRepeats(c.ctx)
	c.err = cmp.Or(c.err, err)
	r.Release = release.New(release.Spec{
		Subject:  checks.Subject{Service: c.plan.Name, Container: asked.Container, Port: asked.Port, Selector: asked.Selector},
		Options:  asked.Safety,
		WaitedBy: c.Waiter, Stack: stackOf(c.ctx), HasServices: asked.Lifecycle == plan.KeepsRunning,
		WantsPods: scale.Least > 0 && !scale.External, Always: c.Always, Ignored: c.ignoredInSpec(),
		Recallable: c.Group != nil && c.Group.release.Rollback, RefusesRepeats: refuses,
	}, r)
	return r
}

// minReplicas is what the service's autoscaler must reach, or zero.
func (c *component) minReplicas() int32 {
	if scale := c.plan.Workload.Scale; scale != nil && scale.Autoscaled {
		return scale.Least
	}
	return 0
}

// firstSteps keep a workload from another's pods and data.
func (c *component) firstSteps(w *draft, services []*component) steps.Steps {
	declareOwner(c.ctx, c.owner())
	if len(c.plan.Mounted)+len(c.plan.Own) > 0 || w.metadata.Name == "" {
		w.metadata.Annotations[stored.OwnerAnnotation] = c.owner()
	}
	scale := ptr.Deref(c.plan.Workload.Scale, plan.Scale{})
	volumes := steps.Volumes{
		Stack: stackOf(c.ctx), Own: c.plan.Own, Autoscaled: scale.Autoscaled && scale.Most > 1,
		Declared: func(claim stored.Claim) bool { return isDeclared(c.ctx, claim) },
		Earlier: func() (claims []stored.Claim) {
			for _, service := range services {
				memory, _ := service.memory() // finish reports the error.
				claims = append(claims, memory.Claims...)
			}
			return claims
		},
	}
	switch workload := w.Value.(type) {
	case *appsv1.Deployment:
		volumes.Overlaps = c.plan.UnknownInAdoption[string(workload.Spec.Strategy.Type)] == string(appsv1.RollingUpdateDeploymentStrategyType)
	case *batchv1.CronJob:
		volumes.Overlaps = c.plan.UnknownInAdoption[string(workload.Spec.ConcurrencyPolicy)] == string(batchv1.AllowConcurrent)
	}
	first := []steps.Step{volumes.Step}
	if c.plan.Workload.Lifecycle == plan.KeepsRunning {
		first = append(first, steps.RefuseRival(stackOf(c.ctx), c.mayHaveRun), steps.RequireNode)
	}
	if fixed := c.plan.Workload.Fixed; fixed != nil {
		first = slices.Insert(first, 0, steps.Fixed{Spec: *fixed}.BeforeWrite)
	}
	if selector := c.plan.Workload.Selector; selector != nil {
		first = slices.Insert(first, 0, steps.KeepSelector(selector))
	}
	if c.plan.Adopt {
		first = append(first, steps.DropDefaultStrategy)
	}
	return steps.Steps{BeforeWrite: first}
}

// mayHaveRun reports whether an update of the component has finished before. It blocks.
func (c *component) mayHaveRun() bool { return !c.predatesMemory() }

func keepsRunning(c *component, w *draft) func(pulumi.CustomResource) mark {
	pod.HideOutput(podOf(w.Value), &c.table, c.chooseWaiter(w.metadata))
	if c.plan.Workload.Safety.Rollback {
		w.metadata.Annotations[stored.GuardedAnnotation] = "true"
	}
	if scale := c.plan.Workload.Scale; scale != nil {
		w.around = steps.Handover{
			Service: c.plan.Name, Autoscaled: scale.Autoscaled, External: scale.External, Least: scale.Least, Most: scale.Most,
		}.Steps()
	}
	fixed := c.plan.Workload.Fixed
	if fixed != nil {
		w.opts = append(w.opts, pulumi.IgnoreChanges(fixedFields))
	} else if w.metadata.Name != "" {
		c.keepSelector(w)
	}
	return func(resource pulumi.CustomResource) mark {
		// The digest tells apart two writes within one second, and sees what is not in the workload.
		spec := outputs.Tree(w.Value).(session.Tree)["spec"]
		m := c.gated(pulumi.Sprintf("%s %s", lastWrite(resource), c.table.PublicDigest([]any{spec, c.minReplicas(), c.Waiter})))
		if fixed != nil && len(fixed.VolumeClaimTemplates) > 0 {
			m.wait = c.releaser.gateAnd(steps.Fixed{Spec: *fixed}.GrowNewClaims)
		}
		if safety := c.plan.Workload.Safety; len(safety.Calls()) > 0 {
			// Quoted, so that no text of a check is taken for a placeholder.
			m.identity = pulumi.Sprintf("%s %s", m.identity, outputs.Table{}.PublicDigest(strconv.QuoteToASCII(safety.Fingerprint())))
			m.secret = len(safety.Checks) > 0
		}
		return m
	}
}

func runsOnSchedule(c *component, _ *draft) func(pulumi.CustomResource) mark {
	return func(resource pulumi.CustomResource) mark {
		return mark{identity: unknownInPreview(c.ctx, uidOf(resource), c.written[plan.WorkloadKey].created.Load), wait: c.releaser.gate}
	}
}

// chooseWaiter turns the provider's wait off, unless it is wanted or the gate cannot take its place. It
// returns whether the provider waits.
func (c *component) chooseWaiter(metadata *metav1.ObjectMeta) pulumi.BoolOutput {
	switch c.Waiter {
	case stored.ByGate:
		for key, value := range noProviderWait {
			metadata.Annotations[key] = c.table.Add(c.unlessUnreachable(value))
		}
	case stored.ByNobody:
		maps.Copy(metadata.Annotations, noProviderWait)
	case stored.ByProvider:
	}
	return c.providerWaits()
}

func (c *component) providerWaits() pulumi.BoolOutput {
	if c.Waiter == stored.ByGate {
		return c.unreachable()
	}
	return pulumi.Bool(c.Waiter == stored.ByProvider).ToBoolOutput()
}

func (c *component) gated(identity pulumi.StringOutput) mark {
	if c.Always && c.Waiter == stored.ByGate {
		identity = neverTheSame(c.ctx, identity)
	}
	return mark{identity: identity, workload: c.written[plan.WorkloadKey], wait: c.releaser.gate}
}
