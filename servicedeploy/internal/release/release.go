package release

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checks"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/report"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// Spec is what a program says about the release of one workload.
type Spec struct {
	safety.Options
	checks.Subject
	// WaitedBy is who waits for the pods.
	WaitedBy stored.Waiter
	// Stack finds the workloads that this one replaces.
	Stack workload.Stack
	// HasServices says that the program's Services wait for the release, so that it may amend them meanwhile.
	HasServices bool
	// Ignored has the paths of the fields that the provider leaves as they are, whatever the program sends.
	Ignored [][]string
	// WantsPods says that the program asks for at least one pod. Always also fails a workload that had none before the update.
	WantsPods, Always bool
	// Recallable says that its group goes back as a whole, and RefusesRepeats that a release which has failed is not tried again.
	Recallable, RefusesRepeats bool
}

// Program gives what only the running program knows. Each call may block until the program has come that far.
type Program interface {
	// Applied returns the workload as it was last written, or nil if it never was.
	Applied(context.Context) (*workload.Workload, error)
	// Owner returns the ConfigMap that owns the record, or nil.
	Owner(context.Context) (*session.Object, error)
	// Access returns the Role and the NetworkPolicy, or only those that this update has written so far.
	Access(ctx context.Context, onlyWritten bool) ([]*session.Object, error)
	// Rollout returns the wait for the pods of w. With routes, that also waits for the Services and the autoscaler.
	Rollout(ctx context.Context, s session.Session, w *workload.Workload, routes bool) (workload.Rollout, error)
	// Origin says where the release comes from. Pinned reports whether a person has rolled back from it.
	Origin(context.Context) (Origin, error)
	Pinned() bool
	// HasSecrets reports whether a Pulumi secret stands in the spec that Applied returns.
	HasSecrets() bool
	// PassedBefore names the revision of w that an earlier format has recorded on owner as passed, or returns "".
	PassedBefore(ctx context.Context, s session.Session, owner *session.Object, w *workload.Workload) string
}

// Release is a Loop that acts on a cluster. Its methods are the moments of an update.
type Release struct {
	Entrances traffic.Entrances

	loop  Loop
	actor actor
	// turn is held by whoever runs the loop, until row is up to date.
	turn  sync.Mutex
	row   atomic.Pointer[report.Row]
	began time.Time
}

// New returns a release for one update.
func New(spec Spec, program Program) *Release {
	r := &Release{actor: actor{Spec: spec, program: program}}
	r.loop.state.Asked = Asked{Safe: len(spec.Calls()) > 0, Canary: spec.Canary, Rollback: spec.Rollback}
	return r
}

func (r *Release) run(ctx context.Context, s session.Session, moment Moment, news func(*State)) error {
	pinned := r.actor.program.Pinned()
	return r.turnWith(ctx, s, func(state *State) {
		state.Moment, state.Pinned = max(state.Moment, moment), pinned
		news(state)
	})
}

func (r *Release) turnWith(ctx context.Context, s session.Session, news func(*State)) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	defer r.describe(time.Now())
	return r.loop.Run(ctx, &r.actor, func(state *State) {
		r.actor.Session = s
		news(state)
	})
}

// RefusesRepeats reports whether a release that has failed is refused.
func (r *Release) RefusesRepeats() bool { return r.actor.RefusesRepeats && r.actor.Guarded() }

// Prepare is a step before the workload's write. Whatever fails here leaves the workload as it was.
func (r *Release) Prepare(ctx context.Context, s session.Session, w steps.Write) error {
	next, err := workload.From(w.Sent)
	if err != nil || w.Preview {
		return errors.Join(err, r.announce(ctx, s, w, next))
	}
	return r.run(ctx, s, BeforeWrite, func(state *State) {
		r.actor.write, r.actor.next = w, next
		// What another tool wrote last is still to be taken over, in the steps that follow.
		state.Writes, state.CanLead = true, annotated(w.SentBefore, stored.SkipAwait)
	})
}

// announce makes requests only for a canary with steps.
func (r *Release) announce(ctx context.Context, s session.Session, w steps.Write, next *workload.Workload) error {
	before, _ := workload.From(w.SentBefore) // The update reports it.
	if r.actor.Canary && before != nil && next != nil && w.ChangesPods() && !next.Asleep() && !before.Asleep() {
		live, _ := workload.From(w.Stored)
		s.Info(traffic.Forecast(ctx, s, cmp.Or(live, before), next, r.actor.Options))
	}
	return r.actor.requireCluster(s)
}

// Written is a step after the workload's write. It runs no action, because Pulumi can store nothing until it returns.
func (r *Release) Written(_ context.Context, _ session.Session, w steps.Write) error {
	next, err := workload.From(w.Stored)
	r.turn.Lock()
	defer r.turn.Unlock()
	defer r.describe(time.Now())
	r.actor.next, r.loop.state.Moment = next, Written
	return err
}

// Hold is a step before the write of an object that leads callers to the pods. While there are old pods, it keeps that
// write back until the release has passed.
func (r *Release) Hold(ctx context.Context, s session.Session, w steps.Write) error {
	switch {
	case w.Preview || !w.Creates() && !w.Changes("/spec", "/metadata/annotations", "/metadata/labels"):
		return nil
	case traffic.Turns(w):
		return traffic.Turn(ctx, s, w, func() error { return r.run(ctx, s, Demanded, func(*State) {}) })
	case w.Creates() && (w.Sent["kind"] == "Service" || !r.actor.Guarded()):
		return nil // It has no callers yet, and the pods may need it.
	default:
		return r.run(ctx, s, Wanted, func(*State) {})
	}
}

// Finish follows every write. stale says that the program has yet to pass. Otherwise it only tidies up after an update
// that failed or was killed.
func (r *Release) Finish(ctx context.Context, s session.Session, stale bool) error {
	return r.run(ctx, s, Finished, func(state *State) { state.Stale = state.Stale || stale })
}

// Blame gives the cause of a failure that no action has seen, for the history. It does not wait for an action.
func (r *Release) Blame(cause string) { r.actor.blame.CompareAndSwap(nil, &cause) }

// Abandon undoes Prepare if the write never followed.
func (r *Release) Abandon(ctx context.Context, s session.Session) error {
	err := r.turnWith(ctx, s, func(state *State) {
		if state.Writes && state.Moment == BeforeWrite && !state.Did(Apply) {
			*state = state.After(Write, true, false)
		}
	})
	if errors.Is(err, ErrFailed) {
		return nil
	}
	return err
}
