package syncer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
)

// Func syncs one item. It is called for several items at once, but never twice at once for one.
// ctx ends when the loop stops; there is no other time limit.
//
// An error or a panic is recorded, and retried after 1 s, 2 s, 4 s and so on up to 5 minutes, or at the
// next regular time if that is sooner. The error's text becomes the status message, so it must hold no
// secret. Wrap [ErrOutOfSync] or [ErrPostponed] for the other outcomes.
type Func func(ctx context.Context, item Item) error

var (
	// ErrOutOfSync says that a sync worked and found differences that remain. The condition is False,
	// and the next sync is at the regular time.
	ErrOutOfSync = errors.New("out of sync")
	// ErrPostponed says that the item cannot be synced yet. It is tried again with back-off, and does
	// not count as an attempt.
	ErrPostponed = errors.New("postponed")
)

// Item is what a [Func] syncs.
type Item struct {
	// Name is the name given to [Loop.Set], or a watched object's "namespace/name" or "name".
	Name string
	// Spec has its defaults filled in.
	Spec Spec
	// Status is the status just before this sync. Its NextSync is when this sync was due.
	Status Status
	// Object is a copy of the watched object, or nil for an item of a [Loop].
	Object *unstructured.Unstructured
}

// Options tunes [Watch] and a [Loop]. The zero value is ready to use.
type Options struct {
	// Workers is how many syncs run at once, at most. The default is 4.
	Workers int
	// SkipMissed drops a cron run whose time passed while no loop was running. By default, missed runs
	// are made up by one run at the start. A missed period is always made up.
	SkipMissed bool
	// IgnoreChanges leaves a new generation or policy to the next regular sync. By default it makes the
	// item due at once, so that whoever waits for the condition need not wait for the schedule.
	IgnoreChanges bool
	// Logger is [slog.Default] by default.
	Logger *slog.Logger
}

const defaultWorkers = 4

func (o Options) resolve(sync Func) (Options, error) {
	o.Workers = cmp.Or(o.Workers, defaultWorkers)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o, errors.Join(
		invalid.If(sync == nil, "the sync function is nil: pass the function to call when an item is due"),
		invalid.If(o.Workers < 0, "the number of workers is %d: use a positive one, or 0 for the default", o.Workers))
}
