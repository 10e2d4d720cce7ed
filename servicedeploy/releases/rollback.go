package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Options tune a rollback. The zero value gives the defaults.
type Options struct {
	// To is the number of a release. The default is the last one that passed before the one that the workload has.
	To int
	// DryRun makes every check, and changes nothing.
	DryRun bool
	// Wait tunes the wait for the old pods.
	Wait rollout.Options
	// OnProgress receives a short status line each time it changes, also from several goroutines at once.
	OnProgress func(w Workload, line string)
}

// Rollback is one workload's way back.
type Rollback struct {
	Workload
	// To is the release that it goes back to.
	To Release `json:"to"`
	// Done says that the pods of that release are ready.
	Done bool `json:"done"`
}

// Rollback gives a workload the pod of an earlier release, with the Secrets and ConfigMaps that it read and the ports that
// its Services had, and waits until it is ready. It keeps the replica count, and runs no Job, check or canary.
//
// Before any change it refuses a release that needs something which is gone, and a workload that is being released.
func (c *Client) Rollback(ctx context.Context, w Workload, options Options) (Rollback, error) {
	live, history, err := c.read(ctx, w)
	if err = errors.Join(err, options.Wait.Validate()); err != nil {
		return Rollback{Workload: w}, err
	}
	plan, err := release.PlanByHand(ctx, c.session, live, history, options.To)
	if err != nil {
		return Rollback{Workload: w}, err
	}
	way := &way{Rollback{Workload: w, To: releaseOf(plan.To)}, plan}
	err = c.take(ctx, way, options)
	return way.Rollback, err
}

type way struct {
	Rollback
	plan release.ByHand
}

func (c *Client) take(ctx context.Context, w *way, options Options) error {
	if options.DryRun {
		return nil
	}
	s := c.session
	if options.OnProgress != nil {
		s.Progress = func(line string) { options.OnProgress(w.Workload, line) }
		s.Warn = s.Progress
	}
	err := w.plan.Run(ctx, s, options.Wait)
	w.Done = err == nil
	return err
}

// RollbackGroup takes back the group's latest update: each member that it released goes back by one release, in reverse
// order. A member that it made stays. Nothing changes unless all of them can go back.
func (c *Client) RollbackGroup(ctx context.Context, namespace, group string, options Options) (all []Rollback, _ error) {
	if options.To != 0 {
		return nil, errors.New("each member of a group has its own release numbers; roll back one workload to choose a release")
	}
	members, err := c.Members(ctx, namespace, group)
	if err = errors.Join(err, options.Wait.Validate()); err != nil {
		return nil, err
	}
	stages, err := c.planGroup(ctx, members)
	if err != nil {
		return nil, err
	} else if len(stages) == 0 {
		return nil, fmt.Errorf("no member of the group %q has a release that passed before its latest update", group)
	}
	err = release.Backward(ctx, stages, func(w *way) error { return c.take(ctx, w, options) })
	for _, w := range slices.Backward(slices.Concat(stages...)) {
		all = append(all, w.Rollback)
	}
	return all, err
}

// planGroup takes members in their order.
func (c *Client) planGroup(ctx context.Context, members []Workload) (stages [][]*way, refused error) {
	lives, histories, errs := make([]*workload.Workload, len(members)), make([]*stored.History, len(members)), make([]error, len(members))
	var reading sync.WaitGroup
	for i, w := range members {
		reading.Go(func() {
			if lives[i], histories[i], errs[i] = c.read(ctx, w); errs[i] == nil {
				errs[i] = release.RefuseUnderWay(histories[i], lives[i])
			}
		})
	}
	reading.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	var latest time.Time
	stage := -1
	for i, w := range members {
		live, history := lives[i], histories[i]
		update := cmp.Or(record.Running(history, live), history.Latest()).Update
		if update.After(latest) {
			latest, stages, stage, refused = update, nil, -1, nil
		}
		if update.Before(latest) || record.Before(history, live) == nil {
			continue
		}
		plan, err := release.PlanByHand(ctx, c.session, live, history, 0)
		if refused = errors.Join(refused, err); err != nil {
			continue
		} else if history.Stage != stage {
			stage, stages = history.Stage, append(stages, nil)
		}
		stages[len(stages)-1] = append(stages[len(stages)-1], &way{Rollback{Workload: w, To: releaseOf(plan.To)}, plan})
	}
	return stages, refused
}
