package traffic

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checks"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// Canary is a Deployment of the new pods beside the live one. Its first pod is outside every Service, and is checked
// there. With a route, the steps add pods like it, and set the route's weights. Without one, the pods of the steps take
// that one's place, and are in the Services from their start.
type Canary struct {
	// Checker has the workload that is to be released, until Try has made the canary's own.
	checks.Checker
	Asked safety.Options
	// Live is the workload that serves.
	Live *workload.Workload
	// Ask is called when the step with that number, counted from 1, has held and needs approval.
	Ask func(ctx context.Context, number int, step safety.Step) (Approval, error)

	// next is the workload that is to be released.
	next *workload.Workload
	// most is how many pods the canary may have. dispensable says that the release goes on if there is room for none.
	most        int
	dispensable bool
	// joined says that its pods take requests, and apart that they do so outside the workload's selector.
	joined, apart bool
	lastRun       []time.Time
	weights       weights
}

// Approval reports whether a person has approved a step. Its error ends the canary.
type Approval func(context.Context) (bool, error)

// Try starts the canary and takes it through its checks and steps. It returns the pods that passed the first checks,
// and leaves the canary for [Withdraw].
func (c *Canary) Try(ctx context.Context) ([]corev1.Pod, error) {
	c.next, c.most, c.Options.Soak = c.Workload, mostPods(c.Workload), 0
	// A release that is stuck may hold the room itself, and its fix must not wait. But nothing gets past an approval.
	c.dispensable = (c.Live.Mixed() || makesOwnRoom(c.Live, c.next)) && !c.Asked.NeedsApproval()
	checked, err := c.run(ctx)
	if err != nil {
		return nil, workload.WithoutCommand(err)
	}
	return checked, nil
}

// MayStay reports whether a canary that has passed should work on during the rollout. One that has all requests of the
// routes keeps them, so that their callers never meet the old release again. Any other may not be in the rollout's way,
// and nothing may be amended for it by the time that Pulumi writes the other objects.
func (c *Canary) MayStay() bool {
	if c.weights.inUse() {
		return c.weights.percent == 100
	}
	return (c.joined || c.Port == 0) && !c.apart && makesOwnRoom(c.Live, c.next)
}

func (c *Canary) run(ctx context.Context) (checked []corev1.Pod, _ error) {
	steps, err := c.possibleSteps(ctx)
	if err == nil {
		err = c.chooseWeights(ctx, steps)
	}
	if err == nil {
		err = c.start(ctx)
	}
	if err != nil {
		return nil, err
	}
	// The steps from this one on need pods in the Services.
	joins := slices.IndexFunc(steps, safety.Step.TakesRequests)
	if joins < 0 || c.weights.inUse() {
		joins = len(steps)
	}
	take := func(ctx context.Context, from, to int) error {
		for i := from; i < to; i++ {
			c.dispensable = false // There was room, so it can come back.
			if err := c.take(ctx, i+1, steps[i]); err != nil {
				return err
			}
		}
		if to < len(steps) {
			return nil
		}
		return c.RunAll(ctx, c.checks(true))
	}
	err = c.watched(ctx, func(ctx context.Context) (err error) {
		if checked, err = c.vet(ctx); err != nil {
			return err
		}
		return take(ctx, 0, joins)
	})
	if err != nil || joins == len(steps) {
		return checked, err
	}
	if err := c.join(ctx); err != nil {
		return nil, err
	}
	// The watch can only begin once there are pods.
	if _, err := c.grow(ctx, steps[joins]); err != nil {
		return nil, err
	}
	return checked, c.watched(ctx, func(ctx context.Context) error { return take(ctx, joins, len(steps)) })
}

// checks returns either the queries or the others. Queries wait for the steps, since a pod without traffic has little to measure.
func (c *Canary) checks(queries bool) []checkspec.Spec {
	return slices.DeleteFunc(slices.Clone(c.Asked.Checks), func(spec checkspec.Spec) bool { return (spec.Prometheus != nil) != queries })
}

// vet is what the release must pass before it gets a request. It returns the pods that did.
func (c *Canary) vet(ctx context.Context) ([]corev1.Pod, error) {
	if err := c.RunAll(ctx, c.checks(false)); err != nil {
		return nil, err
	}
	c.lastRun = slices.Repeat([]time.Time{time.Now()}, len(c.Asked.Checks))
	if c.Asked.Soak > 0 {
		if err := c.awaitPods(ctx, c.Asked.Soak); err != nil {
			return nil, err
		}
	}
	return c.Workload.NewPods(ctx, c.Session)
}

// possibleSteps has only the approvals if a Service would send requests to a port that only the old pods have.
func (c *Canary) possibleSteps(ctx context.Context) ([]safety.Step, error) {
	if len(c.Asked.Steps) == 0 {
		return nil, nil
	}
	services, err := c.Live.Services(ctx, c.Session, c.Live.Spec.Selector.MatchLabels)
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			if target := port.TargetPort; reaches(target, &c.Live.Spec.Template.Spec) && !reaches(target, &c.next.Spec.Template.Spec) {
				c.Warn(fmt.Sprintf("The canary gets no traffic, because the Service %s leads to the port %s, and this release has none.",
					service.Name, &target))
				var approvals []safety.Step
				for _, step := range c.Asked.Steps {
					if step.Approve {
						approvals = append(approvals, safety.Step{Approve: true, Timeout: step.Timeout})
					}
				}
				return approvals, nil
			}
		}
	}
	return c.Asked.FilledSteps(), err
}

func (c *Canary) take(ctx context.Context, number int, step safety.Step) (err error) {
	var serving int
	if !step.TakesRequests() {
		c.Info("The canary gets no request" + lasting(step) + ".")
	} else if c.weights.inUse() {
		err = c.takeWeight(ctx, step)
	} else if serving, err = c.grow(ctx, step); err == nil {
		c.Info("The canary has " + ratio(c.count(), serving, step) + lasting(step) + ".")
	}
	if err == nil {
		err = c.hold(ctx, step, step.Hold, nil)
	}
	if err != nil || !step.Approve {
		return err
	}
	approved, err := c.Ask(ctx, number, step)
	if err != nil {
		return err
	}
	return c.hold(ctx, step, 0, approved)
}

// grow gives the canary the pods of a step. It returns how many others serve.
func (c *Canary) grow(ctx context.Context, step safety.Step) (int, error) {
	serving, err := c.Live.Serving(ctx, c.Session)
	if err == nil {
		err = c.change(ctx, session.Tree{"replicas": min(canaryPods(len(serving), step.Percent), c.most)})
	}
	if err == nil {
		err = c.awaitPods(ctx, 0)
	}
	return len(serving), err
}

// hold returns once the step's pods have served for that long, and any approval has come. The checks keep running.
func (c *Canary) hold(ctx context.Context, step safety.Step, length time.Duration, approved Approval) error {
	var served exposure
	for {
		pods, err := workload.ReadyPods(ctx, c.Session, c.Live.Namespace, c.Workload.Spec.Selector.MatchLabels)
		if cluster.Permanent(err) {
			return err
		} else if len(pods) >= c.count() { // Some gateways refuse a route to a Service that has no pod.
			if err := c.confirmWeights(ctx); err != nil {
				return err
			}
		}
		served.note(time.Now(), workload.Names(pods), c.count())
		left, pause := length-served.total, time.Second
		switch {
		case err != nil: // That is no verdict, but the wait ends if the API server stays away.
			err = c.awaitPods(ctx, 0)
		case len(pods) < c.count():
			err = c.regain(ctx, step, len(pods))
		case left > 0:
			c.Progress(fmt.Sprintf("canary: holding for another %s", left.Round(time.Second)))
			err, pause = c.runDueChecks(ctx), min(max(left, session.PollInterval), pause)
		case approved == nil:
			return c.runDueChecks(ctx)
		default:
			if over, err := approved(ctx); err != nil {
				return err
			} else if err := c.runDueChecks(ctx); err != nil || over {
				return err
			}
		}
		if err == nil {
			err = session.Sleep(ctx, pause)
		}
		if err != nil {
			return err
		}
	}
}

// regain waits for the pods that the canary has lost. A route meanwhile sends it only what the others can take.
func (c *Canary) regain(ctx context.Context, step safety.Step, ready int) error {
	c.Info(fmt.Sprintf("The canary has lost a pod, so the hold pauses until it has %d again.", c.count()))
	err := c.weigh(ctx, step, ready)
	if err == nil {
		err = c.awaitPods(ctx, 0)
	}
	if err != nil {
		return err
	}
	return c.weigh(ctx, step, c.count())
}

func (c *Canary) runDueChecks(ctx context.Context) error {
	for i, spec := range c.Asked.Checks {
		if time.Since(c.lastRun[i]) < spec.Interval() {
			continue
		}
		if err := c.RunInPassing(ctx, spec); err != nil {
			return err
		}
		c.lastRun[i] = time.Now()
	}
	return nil
}
