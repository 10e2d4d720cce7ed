package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func (a *actor) gates() bool { return a.WaitedBy == stored.ByGate && !a.next.Is(workload.CronJob) }

// options are the program's own for a wait, with its secret values.
func (a *actor) options(ctx context.Context) (rollout.Options, error) {
	wait, err := a.program.Rollout(ctx, a.Session, a.next, false)
	return wait.Options, err
}

// rollout returns the wait for the new pods. A guarded release has less patience for a failing probe.
func (a *actor) rollout(ctx context.Context, routes bool) (workload.Rollout, error) {
	wait, err := a.program.Rollout(ctx, a.Session, a.next, routes)
	if a.Guarded() && len(a.served) > 0 {
		wait.Options = waitopts.WithPatience(wait.Options, workload.Patience(a.live, a.served, wait.Options.Limits().Timeout))
	}
	wait.Options.Soak = a.Soak
	return wait, err
}

func (a *actor) roll(ctx context.Context, routes bool) error {
	if !a.gates() {
		return nil
	}
	wait, err := a.rollout(ctx, routes)
	if err != nil {
		return err
	}
	defer a.ports().FollowEarly(ctx, podWithOtherPorts(a.next, a.served))()
	a.next, err = wait.WaitThroughDisruptions(ctx, a.Session, a.next)
	return err
}

// route follows a release that passed before its Services and its autoscaler were written.
func (a *actor) route(ctx context.Context) error {
	wait, err := a.program.Rollout(ctx, a.Session, a.next, true)
	if err = cmp.Or(err, a.dropLeadRecall(ctx)); err != nil || !a.gates() {
		return err
	}
	wait.StreamLogs, wait.Options.OnLog = false, nil // The first wait has printed the output.
	return wait.Wait(ctx, a.Session, a.next)
}

func (a *actor) check(ctx context.Context) error {
	emptied := a.live != nil && a.live.Annotations[stored.EmptiedAnnotation] != ""
	mustServe := a.WantsPods && (a.Always || emptied || len(a.served) > 0)
	if !a.gates() || !a.next.KeepsRunning() || len(a.Calls()) == 0 && !mustServe && !emptied {
		return nil
	}
	var live *workload.Workload
	err := a.Precaution(ctx, "count the pods", func() (err error) {
		live, err = a.next.Live(ctx, a.Session)
		return err
	})
	switch {
	case live == nil && len(a.Calls()) > 0:
		return cmp.Or(err, fmt.Errorf("the %s cannot be read, so its release is not checked; run `pulumi up --refresh`", a.next))
	case live == nil:
		return err
	case mustServe && live.Empty():
		// Marked, or the next update would find nothing serving, and pass.
		return errors.Join(badRelease{live.WhyEmpty()}, session.Annotate(ctx, a.Session, &live.Object, stored.EmptiedAnnotation, new("true")))
	case emptied:
		err = session.Annotate(ctx, a.Session, &live.Object, stored.EmptiedAnnotation, nil)
	}
	if err != nil || len(a.Calls()) == 0 || !live.HasNewPods() {
		return err
	}
	return a.checkPods(ctx, live)
}

func (a *actor) checkPods(ctx context.Context, live *workload.Workload) (err error) {
	if a.passing, err = live.NewPods(ctx, a.Session); err != nil {
		return err
	}
	if container := workload.DigestsOf(a.proven).Moved(a.passing); container != "" {
		return badRelease{fmt.Errorf("container %q runs another image than the canary did, because its tag has moved", container)}
	}
	wait, err := a.rollout(ctx, false)
	if err != nil || len(a.proven) > 0 {
		return err
	}
	for _, spec := range a.Checks {
		checker := a.checker(live, wait.OptionsFor(a.Session))
		if spec.Member != nil {
			checker.Service, checker.Container, checker.Port = spec.Member.Service, spec.Member.Container, spec.Member.Port
		}
		if err := checker.RunAll(ctx, []checkspec.Spec{spec}); err != nil {
			return a.notify(err)
		}
	}
	return nil
}
