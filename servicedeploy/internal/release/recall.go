package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Recall takes back what this update has done to the service, because another of its group has failed. A Job is never undone.
func (r *Release) Recall(ctx context.Context, s session.Session) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	err := r.recallWorkload(ctx, s)
	if r.actor.next == nil || !r.Entrances.Changed() {
		return err
	}
	// The count makes the next update apply them again, even if it has no other change.
	r.actor.Session, r.actor.store.Session = s, s
	if _, failure := r.actor.recalled(ctx); failure != nil {
		return errors.Join(err, failure)
	}
	return errors.Join(err, r.Entrances.Restore(ctx, s))
}

func (r *Release) recallWorkload(ctx context.Context, s session.Session) error {
	a, state := &r.actor, &r.loop.state
	underWay := state.Writes && state.FailedAt == None
	if a.next != nil && a.next.Is(rollout.KindJob) || state.Pinned || state.blamed() {
		return nil // It stays, or has gone back by itself as far as it can.
	} else if a.next == nil || !state.changed() && !underWay {
		return a.recallAccess(ctx, s)
	}
	defer r.describe(time.Now())
	a.Session, a.store.Session = s, s
	// Pulumi may have finished with it. This makes the next update look, and comes first in case this one is killed.
	if state.changed() && a.former != nil {
		if _, err := a.recalled(ctx); err != nil {
			return err
		}
	}
	if a.next.Is(workload.CronJob) {
		if *state = state.Recall(); !state.changed() || a.former == nil {
			return nil
		}
		return a.recallSchedule(ctx)
	} else if err := a.kept.Reopen(ctx); err != nil {
		return err
	}
	state.FailedAt = None
	notes := r.loop.Run(ctx, a, func(state *State) { *state = state.Recall() })
	if a.wentBack || !state.Passed || !state.changed() {
		return nil
	}
	return notes
}

// recallAccess is for a workload that is as it was. Its Role and its NetworkPolicy are written before it.
func (a *actor) recallAccess(ctx context.Context, s session.Session) error {
	written, err := a.program.Access(ctx, true)
	if err = cmp.Or(err, a.kept.Reopen(ctx)); err != nil {
		return err
	}
	access, err := traffic.ReadAccess(ctx, s, written)
	return errors.Join(err, access.Restore(ctx))
}

// recalled counts a recall once, even if the answer to its write is lost, and returns the count.
func (a *actor) recalled(ctx context.Context) (count int, _ error) {
	origin, err := a.program.Origin(ctx)
	err = errors.Join(err, a.edit(ctx, func(h *stored.History) error {
		count = cmp.Or(count, h.Recalls+1)
		h.Owner, h.Recalls = origin.Owner, max(h.Recalls, count)
		return nil
	}))
	return count, err
}

// recallSchedule gives a CronJob the spec that it had. Runs that have started go on.
func (a *actor) recallSchedule(ctx context.Context) error {
	isSecret := func(text string) bool { return text != "" && !slices.Contains(a.write.PublicBefore, text) }
	if a.write.Sent != nil && !session.IsAmended(a.former) && slices.ContainsFunc(workload.Literals(&a.former.Spec.Template.Spec), isSecret) {
		return fmt.Errorf("the %s stays as it is, because its earlier pod may hold a secret", a.next)
	}
	_, err := session.Amend(ctx, a.Session, &a.former.Object, session.Fields{"/spec": a.former.Tree["spec"]})
	a.wentBack = err == nil
	return err
}
