package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checks"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// actor is the Actor on a real cluster. The release's turn guards it.
type actor struct {
	Spec
	session.Session
	program Program
	// write is zero unless this update writes the workload.
	write steps.Write
	// next is the workload that is released: as it is sent, and then as the server has stored it.
	next *workload.Workload
	// proven are the pods of a canary that has passed, and passing those of the workload once it has.
	proven, passing []corev1.Pod
	// served are the pods that served before the release changed anything.
	served []corev1.Pod
	// former is the workload as it was then, and passed the last release that had passed. Either may be nil.
	former *workload.Workload
	passed *stored.Release
	entry  entry
	// leadRecall is the history's count of recalls, if the lead has raised that.
	leadRecall int
	// kept is the access whose trial this release has ended.
	kept traffic.Access
	// failure is the first error, and phase that of the action which returned it. wentBack says that the old release serves again.
	failure  error
	phase    Phase
	wentBack bool
	// blame is set, out of turn, if the program could not write one of the service's objects.
	blame atomic.Pointer[string]

	// The rest is what the latest facts came from.

	// live is nil if there is no such workload.
	live    *workload.Workload
	serving []corev1.Pod
	writers []*workload.Workload
	store   record.Store
	access  traffic.Access
}

func (a *actor) ports() traffic.Ports { return portsOf(a.Session, a.next) }

func (a *actor) routes() traffic.Routes { return traffic.Routes{Session: a.Session, Workload: a.next} }

func (a *actor) requireCluster(s session.Session) error {
	if err := s.Require(); err != nil && len(a.Calls()) > 0 {
		return fmt.Errorf("service %q cannot have checks, a canary, a soak or a rollback: %w", a.Service, err)
	}
	return nil
}

// Do has no work for a workload that was never written, as under --target.
func (a *actor) Do(ctx context.Context, action Action, s State) (note string, err error) {
	if a.next == nil {
		return "", nil
	}
	phase, _ := Next(s)
	if action != Begin && action != Record && action != End {
		var stop func()
		ctx, stop = a.attend(ctx, phase, listening(action, s))
		defer stop()
	}
	switch action {
	case HandBack:
		note, err = a.handBack(ctx, s)
	case RollBack:
		note, err = a.rollBack(ctx, s)
	default:
		err = a.orAbort(ctx, s, a.actions(s)[action](ctx))
	}
	if s.FailedAt == None {
		if a.failure, a.phase = err, phase; err != nil && ctx.Err() != nil && !isEvidence(err) {
			a.failure = context.Cause(ctx)
		}
	}
	return note, err
}

func (a *actor) actions(s State) map[Action]func(context.Context) error {
	return map[Action]func(context.Context) error{
		Permit:        a.permit,
		Begin:         func(ctx context.Context) error { return a.begin(ctx, s) },
		Sweep:         a.removeCanary,
		GrantAccess:   a.access.Grant,
		Bridge:        func(ctx context.Context) error { return a.bridge(ctx, false) },
		TryCanary:     a.tryCanary,
		ConfirmImages: a.confirmImages,
		Pull:          func(ctx context.Context) error { _, err := a.pull(ctx, a.imagesToPull(s)); return err },
		StopWriters:   a.stopWriters,
		StopSelf:      func(ctx context.Context) error { return a.stop(ctx, a.live) },
		TurnBack:      func(ctx context.Context) error { return a.ports().TurnBack(ctx) },
		Apply:         func(ctx context.Context) error { return a.apply(ctx, s) },
		Roll:          func(ctx context.Context) error { return a.roll(ctx, s.Moment == Finished) },
		Follow:        func(ctx context.Context) error { return a.bridge(ctx, a.WaitedBy != stored.ByNobody) },
		Check:         a.check,
		Record:        a.record,
		KeepAccess:    func(ctx context.Context) error { a.kept = a.access; return a.access.Keep(ctx) },
		Route:         a.route,
		MoveBack:      a.routes().Restore,
		RestoreAccess: a.access.Restore,
		Resume:        func(ctx context.Context) error { _, err := a.live.Start(ctx, a.Session); return err },
		SettlePorts:   a.settlePorts,
		RemoveCanary:  a.removeCanary,
		End:           func(ctx context.Context) error { return a.end(ctx, s) },
	}
}

func (a *actor) bridge(ctx context.Context, oldGone bool) error {
	return a.Precaution(ctx, "keep the Services' ports open during the rollout", func() error {
		return a.ports().Bridge(ctx, podWithOtherPorts(a.next, a.served), oldGone)
	})
}

func (a *actor) jobs() workload.Jobs {
	metadata := a.store.Temporary(a.next)
	metadata.GenerateName = cmp.Or(a.Service, a.next.Name) + "-"
	return workload.Jobs{Session: a.Session, Metadata: metadata}
}

func (a *actor) checker(w *workload.Workload, options rollout.Options) checks.Checker {
	return checks.Checker{Jobs: a.jobs(), Subject: a.Subject, Workload: w, Options: options}
}

// notify passes a failed check on to the program, and returns err.
func (a *actor) notify(err error) error {
	if failure, ok := errors.AsType[*check.Error](err); ok && a.OnCheckFailure != nil {
		a.OnCheckFailure(new(*failure))
	}
	return err
}
