package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checks"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// mostPerServingPod keeps a large share from asking for a multiple of the cluster.
const mostPerServingPod = 4

// ErrNoRoom says that a release which is stuck holds the room that a canary needs.
var ErrNoRoom = errors.New("there is no room for a canary beside the release that is stuck")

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

// Canary is a Deployment of the new pods beside the live one. Its pods join the Services by getting the labels that those select.
type Canary struct {
	// Checker has the workload that is to be released, until Try has made the canary's own.
	checks.Checker
	Asked safety.Options
	// Live is the workload that serves.
	Live *workload.Workload

	// held are the labels that a pod gets when it joins, and joined says that a Service may be routing to it.
	held    labels.Set
	joined  bool
	lastRun []time.Time
}

// Joined reports whether the canary has taken requests.
func (c *Canary) Joined() bool { return c.joined }

// Try starts the canary and takes it through its checks and steps. It returns the pods that passed, and deletes nothing.
func (c *Canary) Try(ctx context.Context) ([]corev1.Pod, error) {
	c.Options.Soak = 0
	if c.Live.Mixed() {
		c.Options.UnschedulableGrace = cmp.Or(c.Options.UnschedulableGrace, workload.CrowdedGrace)
	}
	err := c.create(ctx)
	if err == nil {
		err = c.awaitReady(ctx, 0)
	}
	if reason := workload.ReasonOf(err); c.Live.Mixed() && (reason == rollout.ReasonFailedCreate || reason == rollout.ReasonUnschedulable) {
		return nil, fmt.Errorf("%w: %w", ErrNoRoom, workload.WithoutCommand(err))
	}
	if err == nil {
		err = c.watched(ctx, c.prove)
	}
	if err != nil {
		c.drain(ctx)
		return nil, workload.WithoutCommand(err)
	}
	return c.Workload.NewPods(ctx, c.Session)
}

func (c *Canary) create(ctx context.Context) error {
	metadata, template := c.Metadata, runtime.DeepCopyJSON(c.Workload.PodTree())
	metadata.GenerateName, metadata.Name = "", c.Workload.Name+stored.CanarySuffix
	// A new value keeps it apart from the pods of an earlier canary, which may still be draining.
	selector := labels.Set{stored.CanaryLabel: rand.String(10)}
	var kept labels.Set
	kept, c.held = c.Live.OutsideServices(ctx, c.Session, c.Workload.Spec.Template.Labels)
	if err := unstructured.SetNestedStringMap(template, labels.Merge(kept, selector), "metadata", "labels"); err != nil {
		return err
	}
	// Not cut short, or the sweep could come before the object.
	created, err := session.Alike[session.Tree](c.Session, &c.Live.Object).Create(context.WithoutCancel(ctx), &session.Tree{
		"apiVersion": c.Live.APIVersion, "kind": c.Live.Kind, "metadata": metadata,
		"spec": session.Tree{
			"replicas": 1, "selector": metav1.LabelSelector{MatchLabels: selector}, "template": template,
			"progressDeadlineSeconds": session.Field(c.Workload.Tree, "/spec/progressDeadlineSeconds"),
		},
	}, stored.ReleaseManager)
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("its name is taken by the Deployment %s/%s; rename or delete that one", metadata.Namespace, metadata.Name)
	} else if err == nil {
		c.Workload, err = workload.From(*created)
	}
	return err
}

func (c *Canary) awaitReady(ctx context.Context, soak time.Duration) error {
	options := c.Options
	options.Soak, options.OnProgress = soak, func(line string) { c.Options.OnProgress("canary: " + line) }
	c.Options.OnLog = nil // Each wait would print the output from its start.
	return c.Waiter.Wait(ctx, c.Workload.Target(), options)
}

// watched runs work for as long as the canary's pods stay up and ready.
func (c *Canary) watched(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	target, options, verdict := c.Workload.Target(), c.Options, make(chan error)
	options.Soak, options.Timeout, options.OnProgress = 365*24*time.Hour, rollout.None, nil
	go func() {
		err := c.Waiter.Wait(ctx, target, options)
		stop()
		verdict <- err
	}()
	err := work(ctx)
	stop()
	if failure := <-verdict; workload.ReasonOf(failure) != rollout.ReasonCanceled {
		if failure == nil {
			return errors.New("something scaled it to zero")
		}
		return failure
	}
	return err
}

func (c *Canary) prove(ctx context.Context) error {
	// Queries wait for the steps, since a pod without traffic has little to measure.
	isQuery := func(spec checkspec.Spec) bool { return spec.Prometheus != nil }
	if err := c.RunAll(ctx, slices.DeleteFunc(slices.Clone(c.Asked.Checks), isQuery)); err != nil {
		return err
	}
	c.lastRun = slices.Repeat([]time.Time{time.Now()}, len(c.Asked.Checks))
	if c.Asked.Soak > 0 {
		if err := c.awaitReady(ctx, c.Asked.Soak); err != nil {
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
	return c.RunAll(ctx, slices.DeleteFunc(slices.Clone(c.Asked.Checks), func(spec checkspec.Spec) bool { return !isQuery(spec) }))
}

// possibleSteps has none if a Service would send requests to a port that only the old pods have.
func (c *Canary) possibleSteps(ctx context.Context) ([]safety.Step, error) {
	if len(c.Asked.Steps) == 0 {
		return nil, nil
	}
	services, err := c.Live.Services(ctx, c.Session, c.Live.Spec.Selector.MatchLabels)
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			if target := port.TargetPort; reaches(target, &c.Live.Spec.Template.Spec) && !reaches(target, &c.Workload.Spec.Template.Spec) {
				c.Warn(fmt.Sprintf("The canary gets no traffic, because the Service %s leads to the port %s, and this release has none.",
					service.Name, &target))
				return nil, nil
			}
		}
	}
	return c.Asked.Steps, err
}

func (c *Canary) take(ctx context.Context, step safety.Step) error {
	serving, err := c.Live.Serving(ctx, c.Session)
	if err != nil {
		return err
	}
	count := canaryPods(len(serving), step.Percent)
	scale, deployments := session.Tree{"spec": session.Tree{"replicas": count}}, session.Alike[session.Tree](c.Session, &c.Live.Object)
	scaled, err := deployments.Patch(ctx, c.Workload.Name, types.MergePatchType, scale, stored.ReleaseManager)
	if err == nil {
		c.Workload, err = workload.From(*scaled)
	}
	if err != nil {
		return err
	}
	if err := c.awaitReady(ctx, 0); err != nil {
		return err
	}
	if count, err = c.label(ctx, true); err != nil {
		return err
	}
	c.Info(fmt.Sprintf("The canary has %d of %d pods, which is %.0f%% (the step asks for %d%%), for %s.",
		count, count+len(serving), shareOf(count, len(serving)), step.Percent, step.Hold))
	return c.hold(ctx, time.Now().Add(step.Hold))
}

func (c *Canary) hold(ctx context.Context, until time.Time) error {
	for time.Now().Before(until) {
		c.Progress(fmt.Sprintf("canary: holding for another %s", time.Until(until).Round(time.Second)))
		if err := session.Sleep(ctx, min(time.Until(until), 2*time.Second)); err != nil {
			return err
		}
		// A pod that a drain has replaced joins here. A request that fails is no verdict, and is repeated.
		if _, err := c.label(ctx, true); cluster.Permanent(err) {
			return err
		}
		for i, spec := range c.Asked.Checks {
			if time.Since(c.lastRun[i]) < spec.Interval() {
				continue
			}
			if err := c.RunInPassing(ctx, spec); err != nil {
				return err
			}
			c.lastRun[i] = time.Now()
		}
	}
	return nil
}

// label puts the canary's ready pods in the Service or takes them out, and returns their number.
func (c *Canary) label(ctx context.Context, join bool) (int, error) {
	c.joined = true
	change := session.Tree{}
	for key, value := range c.held {
		if change[key] = nil; join {
			change[key] = value
		}
	}
	pods, err := workload.ReadyPods(ctx, c.Session, c.Live.Namespace, c.Workload.Spec.Selector.MatchLabels)
	for _, pod := range pods {
		if err != nil || labels.SelectorFromSet(c.held).Matches(labels.Set(pod.Labels)) == join {
			continue
		}
		patch := session.Tree{"metadata": session.Tree{"labels": change}}
		_, err = cluster.Pods.In(c.Cluster, pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, stored.ReleaseManager)
		err = session.IgnoreNotFound(err)
	}
	return len(pods), err
}

// drain ends the canary's traffic before its pods stop, even if they have no drain delay. An interrupt leaves no time for that.
func (c *Canary) drain(ctx context.Context) {
	if c.joined && ctx.Err() == nil {
		if _, err := c.label(ctx, false); err == nil { // Deleting takes them out too.
			_ = session.Sleep(ctx, session.ProxyLag)
		}
	}
}
