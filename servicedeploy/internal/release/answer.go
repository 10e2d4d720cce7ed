package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
)

// This file has the update's side of `promote` and `abort`, which write into the release's entry in the history.

// abortion is a person's verdict against a release. It counts as evidence.
type abortion struct {
	// cause is for the history.
	cause, text string
}

func (a abortion) Error() string { return a.text }

var (
	errAborted      = abortion{"aborted", "the release was aborted with `servicedeploy abort`"}
	errAbortedEarly = abortion{stored.AbortedEarly, errAborted.text}
)

// listening says how often an action looks for an abort. Only those do that can take long, and after which a failure leads back.
func listening(action Action, s State) time.Duration {
	switch {
	case !slices.Contains([]Action{TryCanary, ConfirmImages, Pull, Roll, Check}, action):
		return 0
	case s.Safe:
		return time.Second
	default:
		return 5 * time.Second // Every service pays for these requests.
	}
}

// orAbort returns the error of an action, or the abort that has ended its context.
func (a *actor) orAbort(ctx context.Context, s State, err error) error {
	if !errors.Is(context.Cause(ctx), errAborted) || isEvidence(err) {
		return err
	} else if !s.changed() && (s.Writes || s.TakenBack) {
		return fmt.Errorf("%w, so the %s was not changed", errAbortedEarly, a.next.Kind)
	} else if !s.Rollback && (a.passed == nil || a.passed.Template == nil) { // The facts are from before Begin.
		return fmt.Errorf("%w, but no earlier release is recorded, so the %s goes on rolling out; revert the program", errAborted, a.next.Kind)
	}
	return errAborted
}

// ask opens a step of the canary for `promote`.
func (a *actor) ask(ctx context.Context, number int, step safety.Step) (traffic.Approval, error) {
	options, err := a.options(ctx)
	if err != nil {
		return nil, err
	} else if !a.entry.open {
		return nil, fmt.Errorf("nobody can approve step %d, because the ConfigMap %s could not be written; the warning above says why",
			number, stored.HistoryName(a.next.Kind, a.next.Name))
	} else if err := a.editOwn(ctx, func(_ *stored.History, own *stored.Release) { own.Awaits = number }); err != nil {
		return nil, err
	}
	target := fmt.Sprintf("%s/%s -n %s", strings.ToLower(a.next.Kind), a.next.Name, a.next.Namespace)
	timeout, asked := cmp.Or(step.Timeout, options.Limits().Timeout), time.Now()
	a.Info(fmt.Sprintf("Step %d waits for approval, and without an answer in %s the release is aborted. Run one of these:\n"+
		"  servicedeploy promote %s\n  servicedeploy abort %[3]s", number, timeout, target))
	return func(ctx context.Context) (promoted bool, _ error) {
		// A terminal shows only the latest line.
		a.Progress(fmt.Sprintf("canary: waiting for `servicedeploy promote %s` or `servicedeploy abort %[1]s`", target))
		h, err := a.store.History(ctx, a.subject())
		if r := h.Find(a.entry.number); err != nil || (r == nil || r.Promoted < number) && time.Since(asked) < timeout {
			return false, err
		}
		// One write closes the question, so an answer is either in time or refused.
		aborted := false
		err = a.editOwn(ctx, func(_ *stored.History, own *stored.Release) {
			own.Awaits, promoted, aborted = 0, own.Promoted >= number, own.Aborted
		})
		switch {
		case err != nil:
			return false, err
		case aborted:
			return false, errAbortedEarly
		case !promoted:
			text := fmt.Sprintf("nobody approved step %d within %s, which counts as an abort", number, timeout)
			return false, abortion{"not approved in time", text}
		}
		a.Info(fmt.Sprintf("Step %d is approved.", number))
		return true, nil
	}, nil
}
