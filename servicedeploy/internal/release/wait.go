package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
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

// Wait is a Check.
func (r Rollout) Wait(ctx context.Context, s Session, w *Workload) error {
	if s.Unreachable != nil {
		s.Warn(fmt.Sprintf("The provider waited for this rollout, because the gate cannot reach its cluster: %v", s.Unreachable))
		return nil
	}
	if r.MinReplicas > 0 && ptr.Deref(w.Spec.Replicas, 1) == 0 {
		s.Warn("It was scaled to zero outside this stack and stays there, so no pod has run this release.")
	}
	if w.Kind == rollout.KindStatefulSet {
		defer unblock(ctx, s, w, waitopts.Options(r.Options).Limits().Grace)()
	}
	err := explain(s.Waiter.Wait(ctx, rollout.Target{
		Kind: w.Kind, Namespace: w.Metadata.Namespace, Name: w.Metadata.Name, UID: w.Metadata.UID,
		Generation: w.Metadata.Generation, Template: &w.Spec.Template, MinReplicas: r.MinReplicas,
		UntilPodsGone: r.UntilPodsGone, Services: r.Services,
	}, r.optionsFor(s)), r.Members)
	if err != nil && w.Metadata.Annotations[stored.SkipAwait] != "true" {
		return fmt.Errorf("%w\nDo not refresh the stack until this %s is replaced or deleted: the provider would store its output unmasked", err, w.Kind)
	}
	return err
}

func (r Rollout) optionsFor(s Session) rollout.Options {
	options := s.display(r.Options)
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
func WaitForCondition(ctx context.Context, s Session, condition rollout.Condition, options rollout.Options) error {
	if s.Unreachable != nil {
		return s.noWayToWait()
	}
	return explain(s.Waiter.WaitForCondition(ctx, condition, s.display(options)), nil)
}

// display adds the session's display to the user's own callbacks.
func (s Session) display(options rollout.Options) rollout.Options {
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
func WaitForOutside(ctx context.Context, s Session, target rollout.Target, options rollout.Options) error {
	if s.Unreachable != nil {
		return s.noWayToWait()
	}
	for deadline := time.Now().Add(waitopts.Options(options).Limits().Grace); ; time.Sleep(time.Second) {
		err := s.Waiter.Wait(ctx, target, s.display(options))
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

// noWayToWait is for a wait that the provider knows nothing of, so that nothing can stand in for it.
func (s Session) noWayToWait() error {
	return fmt.Errorf("the gate cannot reach the provider's cluster; set the provider's kubeconfig explicitly: %w", s.Unreachable)
}
