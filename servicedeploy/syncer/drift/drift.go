package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

// Options tunes a run. The zero value is ready to use.
type Options struct {
	// Output receives what the pulumi CLI prints, which is discarded by default. It explains a failure,
	// but can hold any value that Pulumi does not know to be secret.
	Output io.Writer
	// Logger gets a line for each repair. The default is [slog.Default].
	Logger *slog.Logger
}

// Check reports how the cluster differs from the stack's program, and changes nothing.
// If the stack is locked, or is updated meanwhile, the error wraps [syncer.ErrPostponed].
func Check(ctx context.Context, stack auto.Stack, opts Options) (Report, error) {
	p, err := newCLI(ctx, stack, opts.Output)
	if err != nil {
		return Report{}, err
	}
	differences, _, err := check(ctx, p)
	return Report{Differences: differences}, err
}

// Repair checks the stack, updates the resources whose differences are not held, waits for their services
// to be ready, and checks again. If the stack is locked, the error wraps [syncer.ErrPostponed].
//
// An update that is under way when ctx ends gets two minutes to finish, so that it releases the stack's lock.
func Repair(ctx context.Context, stack auto.Stack, opts Options) (Report, error) {
	p, err := newCLI(ctx, stack, opts.Output)
	if err != nil {
		return Report{}, err
	}
	return repair(ctx, p, cmp.Or(opts.Logger, slog.Default()).With("stack", stack.Name()))
}

// Func returns a sync function for one stack. It calls [Check] or [Repair], as the item's policy says, and
// its item is out of sync while a difference remains.
func Func(stack auto.Stack, opts Options) syncer.Func {
	return func(ctx context.Context, item syncer.Item) error {
		run := Check
		if item.Spec.Policy == syncer.Apply {
			run = Repair
		}
		report, err := run(ctx, stack, opts)
		if err != nil {
			return err
		}
		return report.Err()
	}
}

// driver is what this package asks of Pulumi.
type driver interface {
	// revision identifies the stack's last update. It returns errLocked while one is running.
	revision(ctx context.Context) (string, error)
	preview(ctx context.Context, refresh bool) (plan, error)
	update(ctx context.Context, urns []string) error
}

var (
	errLocked = fmt.Errorf("%w: the stack is locked by another update; if none is running, run pulumi cancel", syncer.ErrPostponed)
	errMoved  = fmt.Errorf("%w: the stack was updated during the check", syncer.ErrPostponed)
)

func check(ctx context.Context, p driver) ([]Difference, plan, error) {
	before, err := p.revision(ctx)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := p.preview(ctx, true)
	// The second preview only classifies differences, so it is not needed if the first finds none.
	if err != nil || len(compare(cluster, nil)) == 0 {
		return nil, nil, err
	}
	state, err := p.preview(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	// A preview takes no lock, and someone else's half-done update looks like drift.
	after, err := p.revision(ctx)
	if err != nil {
		return nil, nil, err
	}
	if after != before {
		return nil, nil, errMoved
	}
	return compare(cluster, state), cluster, nil
}

func repair(ctx context.Context, p driver, logger *slog.Logger) (Report, error) {
	found, cluster, err := check(ctx, p)
	repairs := slices.DeleteFunc(slices.Clone(found), func(d Difference) bool { return d.Held != "" })
	if err != nil || len(repairs) == 0 {
		return Report{Differences: found}, err
	}
	for _, d := range repairs {
		logger.InfoContext(ctx, "repairing drift", "difference", d.String())
	}
	if err := p.update(ctx, targets(found, cluster)); err != nil {
		return Report{Differences: found}, err
	}
	// A green update proves little: a controller or a webhook may have changed the field right back.
	remaining, _, err := check(ctx, p)
	if err != nil {
		return Report{Differences: found}, errors.Join(errors.New("the repair ran but could not be confirmed"), err)
	}
	repaired := slices.DeleteFunc(repairs, func(d Difference) bool {
		return slices.ContainsFunc(remaining, func(r Difference) bool { return r.URN == d.URN && (r.Kind == Added) == (d.Kind == Added) })
	})
	return Report{Differences: remaining, Repaired: repaired}, nil
}
