package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const (
	// mostPerServingPod keeps a large share from asking for a multiple of the cluster.
	mostPerServingPod = 4
	// proxyLag is how long nodes may go on routing to a pod that has left its Service.
	proxyLag = 2 * time.Second
	// crowdedGrace is how long a canary waits for room that a stuck release may be holding.
	crowdedGrace = 30 * time.Second
)

// CanaryStep gives a canary a share of the Service's pods for a while.
type CanaryStep struct {
	Percent int
	Hold    time.Duration
}

func describeSteps(steps []CanaryStep) (text string) {
	for _, step := range steps {
		text += fmt.Sprintf(", then about %d%% of the pods for %s", step.Percent, step.Hold)
	}
	return strings.Replace(text, ", then", ", with", 1)
}

// canaryPods returns the count that comes nearest to a share, beside the pods that serve.
func canaryPods(serving, percent int) int {
	miss := func(count int) float64 { return math.Abs(shareOf(count, serving) - float64(percent)) }
	count := max(serving*percent/(100-percent), 1)
	if miss(count+1) < miss(count) {
		count++
	}
	return min(count, max(mostPerServingPod*serving, 1))
}

func shareOf(count, serving int) float64 { return 100 * float64(count) / float64(count+serving) }

// canary is a Deployment of the new pods beside the live one. Its pods join the Service by getting the live one's labels.
type canary struct {
	checker
	// live serves, and deployment is the canary's own.
	live, deployment *appsv1.Deployment
	// joined says that the Service may be routing to it.
	joined  bool
	lastRun []time.Time
}

func (r *Safe) tryCanary(ctx context.Context, s Session, w Write, wait Rollout) error {
	next, err := decode[appsv1.Deployment](w.Sent)
	if err != nil {
		return err
	}
	live, err := cluster.Deployments.In(s.Cluster, next.Namespace).Get(ctx, next.Name)
	if err != nil {
		return err
	}
	c := &canary{checker: checker{Safe: r, s: s, options: wait.optionsFor(s)}, live: live}
	c.options.Soak = 0
	stuck := live.Status.UpdatedReplicas < live.Status.Replicas
	if stuck && c.options.UnschedulableGrace == 0 {
		c.options.UnschedulableGrace = crowdedGrace
	}
	if err = c.create(ctx, next); err == nil {
		c.workload = workloadOf(c.deployment)
		err = c.awaitReady(ctx, 0)
	}
	if reason := reasonOf(err); stuck && (reason == rollout.ReasonFailedCreate || reason == rollout.ReasonUnschedulable) {
		s.Warn(fmt.Sprintf("There is no room for a canary beside the release that is stuck, so this one rolls out without it: %v", withoutCommand(err)))
		return r.Sweep(ctx, s)
	}
	if err == nil {
		err = c.watched(ctx, c.prove)
	}
	if r.proven = err == nil; r.proven {
		s.Info("The canary has passed.")
		if c.joined || r.Port == 0 {
			return nil // It does real work until the rollout has taken that over.
		}
		return r.Sweep(ctx, s)
	}
	c.drain(ctx)
	r.SweepAnyway(ctx, s)
	if ctx.Err() != nil {
		return errors.New("the canary was interrupted and removed, and the Deployment was not changed\nThe next `pulumi up` tries again")
	}
	return fmt.Errorf("the canary failed, so the Deployment was not changed: %w", r.notify(withoutCommand(err)))
}

func (c *canary) create(ctx context.Context, next *appsv1.Deployment) error {
	metadata, err := c.temporary(ctx)
	if err != nil {
		return err
	}
	metadata.Name = next.Name + stored.CanarySuffix
	// A new value keeps it apart from the pods of an earlier canary, which may still be draining.
	selector := labels.Set{stored.CanaryLabel: rand.String(10)}
	template := outsideService(next.Spec.Template, c.live.Spec.Selector)
	template.Labels = labels.Merge(template.Labels, selector)
	// Not cut short, or the sweep could come before the object.
	c.deployment, err = cluster.Deployments.In(c.s.Cluster, next.Namespace).Create(context.WithoutCancel(ctx), &appsv1.Deployment{
		ObjectMeta: metadata,
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: template,
			ProgressDeadlineSeconds: next.Spec.ProgressDeadlineSeconds,
		},
	}, stored.ReleaseManager)
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("its name is taken by the Deployment %s/%s; rename or delete that one", next.Namespace, metadata.Name)
	}
	return err
}

// outsideService returns a copy of template that the selector, and so the Service, the autoscaler and the budget, do not see.
func outsideService(template corev1.PodTemplateSpec, selector *metav1.LabelSelector) corev1.PodTemplateSpec {
	template = *template.DeepCopy()
	maps.DeleteFunc(template.Labels, func(key, _ string) bool { return labels.Set(selector.MatchLabels).Has(key) })
	return template
}

func (c *canary) target() rollout.Target {
	d := c.deployment
	return rollout.Target{Kind: rollout.KindDeployment, Namespace: d.Namespace, Name: d.Name, UID: d.UID, Generation: d.Generation, Template: &d.Spec.Template}
}

func (c *canary) awaitReady(ctx context.Context, soak time.Duration) error {
	options := c.options
	options.Soak, options.OnProgress = soak, func(line string) { c.options.OnProgress("canary: " + line) }
	c.options.OnLog = nil // Each wait would print the output from its start.
	return c.s.Waiter.Wait(ctx, c.target(), options)
}

// watched runs work for as long as the canary's pods stay up and ready.
func (c *canary) watched(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	target, options, verdict := c.target(), c.options, make(chan error)
	options.Soak, options.Timeout, options.OnProgress = 365*24*time.Hour, rollout.None, nil
	go func() {
		err := c.s.Waiter.Wait(ctx, target, options)
		stop()
		verdict <- err
	}()
	err := work(ctx)
	stop()
	if failure := <-verdict; reasonOf(failure) != rollout.ReasonCanceled {
		if failure == nil {
			return errors.New("something scaled it to zero")
		}
		return failure
	}
	return err
}

func (c *canary) prove(ctx context.Context) error {
	// Queries wait for the steps, since a pod without traffic has little to measure.
	isQuery := func(spec checkspec.Spec) bool { return spec.Prometheus != nil }
	if err := c.runAll(ctx, slices.DeleteFunc(slices.Clone(c.Checks), isQuery)); err != nil {
		return err
	}
	c.lastRun = slices.Repeat([]time.Time{time.Now()}, len(c.Checks))
	if c.Soak > 0 {
		if err := c.awaitReady(ctx, c.Soak); err != nil {
			return err
		}
	}
	steps, err := c.possibleSteps(ctx)
	for _, step := range steps {
		if err == nil {
			err = c.take(ctx, step)
		}
	}
	if err != nil {
		return err
	}
	return c.runAll(ctx, slices.DeleteFunc(slices.Clone(c.Checks), func(spec checkspec.Spec) bool { return !isQuery(spec) }))
}

// possibleSteps has none if a Service would send requests to a port that only the old pods have.
func (c *canary) possibleSteps(ctx context.Context) ([]CanaryStep, error) {
	if len(c.Steps) == 0 {
		return nil, nil
	}
	services, err := servicesOf(ctx, c.s, workloadOf(c.live))
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			if target := port.TargetPort; portOf(&c.live.Spec.Template.Spec, target) != 0 && portOf(&c.deployment.Spec.Template.Spec, target) == 0 {
				c.s.Warn(fmt.Sprintf("The canary gets no traffic, because the Service %s leads to the port %s, and this release has none.", service.Name, &target))
				return nil, nil
			}
		}
	}
	return c.Steps, err
}

// portOf returns the number of the pod's declared port with that name or number, or zero.
func portOf(spec *corev1.PodSpec, target intstr.IntOrString) int {
	for _, container := range slices.Concat(spec.Containers, spec.InitContainers) {
		for _, port := range container.Ports {
			if target == intstr.FromString(port.Name) || target == intstr.FromInt32(port.ContainerPort) {
				return int(port.ContainerPort)
			}
		}
	}
	return 0
}

func (c *canary) take(ctx context.Context, step CanaryStep) error {
	serving, err := servingPods(ctx, c.s, c.live.Namespace, c.live.Spec.Selector.MatchLabels)
	if err != nil {
		return err
	}
	count := canaryPods(len(serving), step.Percent)
	scale := Tree{"spec": Tree{"replicas": count}}
	scaled, err := cluster.Deployments.In(c.s.Cluster, c.live.Namespace).Patch(ctx, c.deployment.Name, types.MergePatchType, scale, stored.ReleaseManager)
	if err != nil {
		return err
	}
	c.deployment = scaled
	if err := c.awaitReady(ctx, 0); err != nil {
		return err
	}
	if count, err = c.label(ctx, true); err != nil {
		return err
	}
	c.s.Info(fmt.Sprintf("The canary has %d of %d pods, which is %.0f%% (the step asks for %d%%), for %s.",
		count, count+len(serving), shareOf(count, len(serving)), step.Percent, step.Hold))
	return c.hold(ctx, time.Now().Add(step.Hold))
}

func (c *canary) hold(ctx context.Context, until time.Time) error {
	for time.Now().Before(until) {
		c.s.Progress(fmt.Sprintf("canary: holding for another %s", time.Until(until).Round(time.Second)))
		if err := sleep(ctx, min(time.Until(until), 2*time.Second)); err != nil {
			return err
		}
		// A pod that a drain has replaced joins here. A request that fails is no verdict, and is repeated.
		if _, err := c.label(ctx, true); cluster.Permanent(err) {
			return err
		}
		for i, spec := range c.Checks {
			if time.Since(c.lastRun[i]) < spec.Interval() {
				continue
			}
			if err := c.runInPassing(ctx, spec); err != nil {
				return err
			}
			c.lastRun[i] = time.Now()
		}
	}
	return nil
}

// label puts the canary's ready pods in the Service or takes them out, and returns their number.
func (c *canary) label(ctx context.Context, join bool) (int, error) {
	c.joined = true
	change := Tree{}
	for key, value := range c.live.Spec.Selector.MatchLabels {
		if change[key] = nil; join {
			change[key] = value
		}
	}
	pods, err := readyPods(ctx, c.s, c.live.Namespace, c.deployment.Spec.Selector.MatchLabels)
	for _, pod := range pods {
		if err != nil || labels.SelectorFromSet(c.live.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels)) == join {
			continue
		}
		_, err = cluster.Pods.In(c.s.Cluster, pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, Tree{"metadata": Tree{"labels": change}}, stored.ReleaseManager)
		if apierrors.IsNotFound(err) {
			err = nil
		}
	}
	return len(pods), err
}

// drain ends the canary's traffic before its pods stop, even if they have no drain delay. An interrupt leaves no time for that.
func (c *canary) drain(ctx context.Context) {
	if c.joined && ctx.Err() == nil {
		if _, err := c.label(ctx, false); err == nil { // Deleting takes them out too.
			_ = sleep(ctx, proxyLag)
		}
	}
}
