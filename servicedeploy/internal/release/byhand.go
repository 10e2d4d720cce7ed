package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// ByHand is a rollback that a person asks for.
type ByHand struct {
	Live *workload.Workload
	To   *stored.Release
}

// PlanByHand chooses the release to go back to, and refuses what could not work. Zero stands for the one before.
func PlanByHand(ctx context.Context, s session.Session, live *workload.Workload, h *stored.History, number int) (ByHand, error) {
	b := ByHand{Live: live, To: h.Find(number)}
	if number == 0 {
		b.To = record.Before(h, live)
	}
	switch err := RefuseUnderWay(h, live); {
	case err != nil:
		return b, err
	case b.To == nil && number != 0:
		return b, fmt.Errorf("the %s has no release %d; its history lists those that it has", live, number)
	case b.To == nil:
		return b, fmt.Errorf("no release of the %s has passed before this one", live)
	case b.To.Result != stored.Passed && b.To.Result != stored.Unchecked:
		return b, fmt.Errorf("release %d of the %s did not pass; choose one that did", b.To.Number, live)
	case b.To.Template == nil:
		return b, fmt.Errorf("the pod of release %d of the %s was not recorded, as it may hold a secret; revert the program", b.To.Number, live)
	}
	pod, err := workload.Template(b.To.Template)
	if err != nil {
		return b, err
	}
	missing, err := workload.Missing(ctx, s, live.Namespace, workload.Needs(&pod.Spec)...)
	if len(missing) > 0 {
		return b, fmt.Errorf("release %d of the %s needs the %s, which is gone; choose a later release, or revert the program",
			b.To.Number, live, missing[0])
	} else if err != nil {
		return b, fmt.Errorf("cannot tell whether release %d of the %s still has its Secrets: %w", b.To.Number, live, err)
	}
	return b, nil
}

// RefuseUnderWay returns an error for a workload that is being released.
func RefuseUnderWay(h *stored.History, live *workload.Workload) error {
	if last := h.Latest(); last != nil && record.ResultOf(last, time.Now()) == stored.UnderWay {
		return fmt.Errorf("the %s is being released (release %d is %s); wait for that, or stop its update", live, last.Number, last.Phase)
	}
	return nil
}

// Run pins the workload and rolls it back.
func (b ByHand) Run(ctx context.Context, s session.Session, options rollout.Options) error {
	a := &actor{Session: s, next: b.Live, live: b.Live, store: record.Store{Session: s}}
	to := *b.To
	// The count has followed the load, or the program, and has nothing to do with the pods' fault.
	to.Settings = maps.Clone(to.Settings)
	if delete(to.Settings, workload.ReplicasPath); b.Live.Settings()[workload.ReplicasPath] != nil {
		to.Settings[workload.ReplicasPath] = b.Live.Settings()[workload.ReplicasPath]
	}
	own := to
	own.Time, own.Restores, own.Cause, own.Phase = time.Now().UTC(), cmp.Or(to.Restores, to.Number), "", string(Reverting)
	// The pin comes first, so that no update undoes a rollback that is cut short.
	err := a.edit(ctx, func(h *stored.History) error {
		if last := h.Latest(); last == nil || !last.Time.Equal(own.Time) {
			if err := errors.Join(RefuseUnderWay(h, b.Live), notePorts(ctx, s, h, b.Live)); err != nil {
				return err
			}
			record.Pin(h, b.To)
		}
		a.entry = entry{number: record.Open(h, own), open: true, phase: Reverting, seen: own.Time}
		return nil
	})
	if err != nil {
		return err
	}
	_, stop := a.attend(ctx, Reverting, 0)
	way := wayBack{Session: s, live: b.Live, to: &to, options: options, skipsSoak: true, withPorts: true}
	var fields session.Fields
	if way.serving, err = b.Live.Serving(ctx, s); err == nil {
		fields, err = way.fields(ctx)
	}
	if err == nil && fields == nil {
		err = workload.Rollout{Options: options}.Wait(ctx, s, b.Live)
	} else if err == nil {
		err = way.take(ctx, fields)
	}
	stop()
	a.failure, a.phase = err, Reverting
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), afterInterrupt)
	defer cancel()
	noted := a.editOwn(ending, func(h *stored.History, r *stored.Release) {
		if record.End(r, stored.Passed, ""); isEvidence(err) {
			record.End(r, stored.Failed, a.cause(State{}))
		} else if err != nil {
			record.End(r, stored.Interrupted, a.cause(State{}))
		} else if b.Live.Asleep() {
			r.Result = stored.Unchecked
		}
		record.Trim(h)
	})
	if err == nil { // That of a killed update would keep its share, and the pin keeps the next update from removing it.
		err = RemoveCanaryOf(ctx, s, b.Live)
	}
	return cmp.Or(err, noted)
}
