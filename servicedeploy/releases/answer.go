package releases

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// Promote approves the step of a canary that waits for that, and returns once the update has gone on. It is an error if no
// step waits: an approval is never kept for a later one.
func (c *Client) Promote(ctx context.Context, w Workload) error {
	step := 0
	r, err := c.answer(ctx, w, func(r *stored.Release) error {
		switch {
		case step != 0 && r.Promoted >= step: // An earlier write has arrived after all.
		case r.Aborted:
			return fmt.Errorf("release %d of %s has been aborted", r.Number, w)
		case r.Awaits == 0 || step != 0 && r.Awaits != step:
			return fmt.Errorf("release %d of %s waits for no approval now; its update says when it does", r.Number, w)
		default:
			step, r.Promoted = r.Awaits, r.Awaits
		}
		return nil
	}, func(r *stored.Release) bool { return r.Awaits != step })
	if err == nil && r != nil && (r.Awaits == step || r.Aborted) {
		return fmt.Errorf("release %d of %s has not gone on: %s", r.Number, w, outcomeOf(r))
	}
	return err
}

// Abort stops the release that is under way, and returns once its update has taken it back. A canary goes, and a workload
// that is rolling out returns to the last release that passed. It is an error if the release passes first, or cannot go back.
//
// If the update was killed, or had to leave the canary, Abort removes the canary itself.
func (c *Client) Abort(ctx context.Context, w Workload) error {
	r, err := c.answer(ctx, w, func(r *stored.Release) error {
		if r.Restores != 0 {
			return fmt.Errorf("release %d of %s is a rollback; stop the command that runs it", r.Number, w)
		}
		r.Aborted = true
		return nil
	}, func(*stored.Release) bool { return false })
	if err != nil {
		return err
	} else if r == nil || r.Result == stored.Passed || r.Result == stored.Unchecked {
		return fmt.Errorf("the release of %s passed before the abort reached it; roll it back", w)
	}
	live, history, err := c.read(ctx, w)
	if err == nil && history.Latest().Number == r.Number {
		err = release.RemoveCanaryOf(ctx, c.session, live)
	}
	unchanged := r.Cause == stored.AbortedEarly || r.Phase == string(release.Trying)
	if err == nil && !unchanged && r.Result != stored.RolledBack && record.Running(history, live) == nil {
		return fmt.Errorf("release %d of %s has ended (%s), but the workload has not gone back; roll it back, or revert the program",
			r.Number, w, outcomeOf(r))
	}
	return err
}

func outcomeOf(r *stored.Release) string {
	shown := releaseOf(r)
	return fmt.Sprintf("%s: %s%s", shown.Result, shown.Cause, shown.Phase)
}

// answer edits the release that is under way, and waits until its update has heard that or has ended. It returns the release
// as it is then, or nil if that has passed and taken the place of the one before.
func (c *Client) answer(
	ctx context.Context, w Workload, edit func(*stored.Release) error, heard func(*stored.Release) bool,
) (*stored.Release, error) {
	live, history, err := c.read(ctx, w)
	if err != nil {
		return nil, err
	}
	store, began := record.Store{Session: c.session}, history.Latest()
	// A number is given again after a release that changed no pod.
	find := func(h *stored.History) *stored.Release {
		if r := h.Find(began.Number); r != nil && r.Time.Equal(began.Time) {
			return r
		}
		return nil
	}
	err = store.Edit(ctx, live, func(h *stored.History) error {
		if r := find(h); r != nil && r.Result == stored.UnderWay {
			return edit(r)
		}
		return fmt.Errorf("no release of %s is under way; its history shows how the last one ended", w)
	})
	for err == nil {
		if history, err = store.History(ctx, live); err != nil {
			break
		}
		if r := find(history); r == nil || heard(r) || record.ResultOf(r, time.Now()) != stored.UnderWay {
			return r, nil
		}
		if err = session.Sleep(ctx, 2*session.PollInterval); err != nil {
			err = errors.Join(errors.New("the answer is given, but the update has not been seen to act on it"), err)
		}
	}
	return nil, err
}
