package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Rollout is the wait for a workload's pods.
type Rollout struct {
	Options rollout.Options
	// StreamLogs prints the output of the new pods.
	StreamLogs bool
	// MinReplicas is what an autoscaler must reach.
	MinReplicas int32
	// UntilPodsGone is for a suspended workload, and Services name those that must route to the pods.
	UntilPodsGone bool
	Services      []string
	// Members maps the containers of a shared pod to their services.
	Members map[string]string
}

// Wait returns once the pods of w are ready, or with the reason why they will not be.
func (r Rollout) Wait(ctx context.Context, s session.Session, w *Workload) error {
	if s.Unreachable != nil {
		s.Warn(fmt.Sprintf("The provider waited for this rollout, because the gate cannot reach its cluster: %v", s.Unreachable))
		return nil
	}
	if r.MinReplicas > 0 && w.Asleep() {
		s.Warn("It was scaled to zero outside this stack and stays there, so no pod has run this release.")
	}
	var helping sync.WaitGroup
	meanwhile, stop := context.WithCancel(ctx)
	defer helping.Wait()
	defer stop()
	if w.Is(rollout.KindStatefulSet) {
		helping.Go(func() { unblock(meanwhile, s, w, r.Options.Limits().Grace) })
	} else if w.Recreates() {
		helping.Go(func() { clearAway(meanwhile, s, w) })
	}
	target := w.Target()
	target.MinReplicas, target.UntilPodsGone, target.Services = r.MinReplicas, r.UntilPodsGone, r.Services
	err := explain(s.Waiter.Wait(ctx, target, r.OptionsFor(s)), r.Members)
	if err != nil && w.Annotations[stored.SkipAwait] != "true" {
		return fmt.Errorf("%w\nDo not refresh the stack until this %s is replaced or deleted: "+
			"the provider would store its output unmasked", err, w.Kind)
	}
	return err
}

// Target is the rollout of the workload as it was written.
func (w *Workload) Target() rollout.Target {
	return rollout.Target{
		Kind: rollout.Kind(w.Kind), Namespace: w.Namespace, Name: w.Name, UID: w.UID, Generation: w.Generation, Template: &w.Spec.Template,
	}
}

// OptionsFor returns the options with the session's display.
func (r Rollout) OptionsFor(s session.Session) rollout.Options {
	options := display(s, r.Options)
	if r.StreamLogs {
		options.OnLog = func(pod, container, line string) {
			s.Info(fmt.Sprintf("[%s/%s] %s", pod, container, line))
			if r.Options.OnLog != nil {
				r.Options.OnLog(pod, container, line)
			}
		}
	}
	return options
}

// WaitForCondition waits for a condition on any object.
func WaitForCondition(ctx context.Context, s session.Session, condition rollout.Condition, options rollout.Options) error {
	if err := s.Require(); err != nil {
		return err
	}
	return explain(s.Waiter.WaitForCondition(ctx, condition, display(s, options)), nil)
}

// display adds the session's display to the user's own callbacks.
func display(s session.Session, options rollout.Options) rollout.Options {
	options.OnProgress, options.OnWarning = both(s.Progress, options.OnProgress), both(s.Warn, options.OnWarning)
	return options
}

func both(show, own func(string)) func(string) {
	return func(line string) {
		if show(line); own != nil {
			own(line)
		}
	}
}

// explain adds what only the stack knows to a report.
func explain(err error, members map[string]string) error {
	report, ok := errors.AsType[*rollout.Error](err)
	if !ok {
		return err
	}
	if member, ok := members[report.Container]; ok {
		err = fmt.Errorf("member %q failed: %w", member, err)
	}
	switch report.Reason {
	case rollout.ReasonSuperseded, rollout.ReasonPaused:
		return fmt.Errorf("%w\nSomeone changed it outside this stack. Undo that, or run `pulumi up --refresh` to apply the program again", err)
	case rollout.ReasonCanceled:
		return fmt.Errorf("%w\nThe next `pulumi up` waits again", err)
	case rollout.ReasonNotFound:
		return fmt.Errorf("%w\nIf it was deleted, run `pulumi up --refresh`. If this program's kubeconfig is not the provider's, "+
			"set the provider's kubeconfig explicitly", err)
	default:
		return err
	}
}

// WaitForOutside waits for a workload that the stack does not declare. It has the grace to appear.
func WaitForOutside(ctx context.Context, s session.Session, target rollout.Target, options rollout.Options) error {
	if err := s.Require(); err != nil {
		return err
	}
	for deadline := time.Now().Add(options.Limits().Grace); ; time.Sleep(time.Second) {
		err := s.Waiter.Wait(ctx, target, display(s, options))
		switch report, _ := errors.AsType[*rollout.Error](err); {
		case report != nil && report.Reason == rollout.ReasonCanceled:
			return explain(err, nil)
		case report == nil || report.Reason != rollout.ReasonNotFound:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%w\nCheck its kind, namespace and name. If it appears later than this, raise Options.Grace", err)
		}
	}
}
