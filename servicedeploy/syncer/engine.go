package syncer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/schedule"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
)

// storeTimeout bounds each read and write of a status, and so also the last write at shutdown.
const storeTimeout = 10 * time.Second

// logLevels says how loudly the end of a sync is logged. Other reasons get the zero level, Info.
var logLevels = map[Reason]slog.Level{ReasonSucceeded: slog.LevelDebug, ReasonOutOfSync: slog.LevelWarn, ReasonFailed: slog.LevelError}

// subject is what the engine needs to know of an item at one moment.
type subject struct {
	name   string
	timing timing
	// specErr says why timing is unusable.
	specErr error
	// unannotated is set for an object with no sync annotations, whose status is then not loaded.
	unannotated bool

	// The rest is set only for a watched object.
	object       *unstructured.Unstructured
	uid          types.UID
	generation   int64
	deleting     bool
	provisioning string
	hasCondition bool
}

// itemStore is where the engine finds items and keeps their statuses. A Loop is one, and so is a watcher.
// Each adds an item's name to the engine's queue when the item changes.
type itemStore interface {
	get(name string) (subject, bool)
	load(ctx context.Context, s subject) (Status, error)
	// save reports whether the status is kept in the object alone.
	save(ctx context.Context, s subject, status Status) (inObject bool, err error)
}

// entry is what the engine remembers of an item. The stored status is read only once, so the engine's own
// writes, coming back through a watch, can never cause a sync.
type entry struct {
	progress
	uid           types.UID
	loaded        bool
	inObject      bool
	saved         Status
	storeFailures int
	// rewrites counts how often in a row a removed status was put back, and nextRewrite is the earliest
	// time to do it again.
	rewrites    int
	nextRewrite time.Time
	// cron is the last schedule that was looked at for a warning.
	cron string
}

// engine runs a Func on each item. The queue holds all timers, and gives a name to one worker at a time.
type engine struct {
	items itemStore
	sync  Func
	opts  Options
	queue workqueue.TypedDelayingInterface[string]

	mu      sync.Mutex
	entries map[string]*entry
}

func newEngine(items itemStore, fn Func, opts Options) *engine {
	return &engine{
		items:   items,
		sync:    fn,
		opts:    opts,
		queue:   workqueue.NewTypedDelayingQueue[string](),
		entries: map[string]*entry{},
	}
}

// run works until ctx ends and every running sync has returned.
func (e *engine) run(ctx context.Context) {
	var workers sync.WaitGroup
	for range e.opts.Workers {
		workers.Go(func() {
			for {
				name, stopped := e.queue.Get()
				if stopped {
					return
				}
				if ctx.Err() == nil {
					e.visit(ctx, name)
				}
				e.queue.Done(name)
			}
		})
	}
	<-ctx.Done()
	e.queue.ShutDown()
	workers.Wait()
}

// visit loads the item's status, syncs it if it is due, saves the status and sets the timer for the next visit.
func (e *engine) visit(ctx context.Context, name string) {
	s, exists := e.items.get(name)
	if !exists {
		e.forget(name)
		return
	}
	en := e.entryFor(s)
	if en == nil || s.deleting {
		return
	}
	if !en.loaded && !e.load(ctx, s, en) {
		e.queue.AddAfter(name, backoff(en.storeFailures))
		return
	}
	if en.inObject && !s.hasCondition {
		e.rewrite(name, en)
	}
	timed := e.advance(ctx, s, en)
	if !e.save(ctx, s, en) {
		e.queue.AddAfter(name, backoff(en.storeFailures))
	}
	if timed {
		e.queue.AddAfter(name, en.status.NextSync.Sub(wallClock()))
	}
}

// rewrite has the next save put back a status that someone removed. It backs off, because a controller
// that replaces all conditions may answer each write by removing it again.
func (e *engine) rewrite(name string, en *entry) {
	now := wallClock()
	if now.Before(en.nextRewrite) {
		e.queue.AddAfter(name, en.nextRewrite.Sub(now))
		return
	}
	if now.Sub(en.nextRewrite) > backoff(en.rewrites) {
		en.rewrites = 0
	}
	en.rewrites++
	en.saved, en.nextRewrite = Status{}, now.Add(backoff(en.rewrites))
}

// advance syncs the item if it is due. It returns false if only a change to the item can make it due.
func (e *engine) advance(ctx context.Context, s subject, en *entry) (timed bool) {
	now := wallClock()
	switch {
	case s.specErr != nil:
		if en.status.Message != asMessage(s.specErr.Error()) {
			e.opts.Logger.ErrorContext(ctx, "the sync spec is not valid", "item", s.name, "error", s.specErr)
		}
		en.stop(ReasonInvalidSpec, s.specErr.Error(), s.generation, now)
		return false
	case !s.timing.Enabled:
		if en.status.Reason != "" && en.status.Reason != ReasonDisabled {
			en.stop(ReasonDisabled, "syncing is disabled", s.generation, now)
		}
		return false
	}
	if en.cron != s.timing.Schedule {
		en.cron = s.timing.Schedule
		if warning := schedule.Warning(en.cron); warning != "" {
			e.opts.Logger.WarnContext(ctx, warning, "item", s.name)
		}
	}
	en.plan(s.timing, s.generation, e.opts, now)
	switch {
	case !en.status.Lapsed(now):
		return true
	case s.provisioning != "":
		en.postpone(s.provisioning, s.generation, now)
		return false
	}

	item := Item{Name: s.name, Spec: s.timing.Spec, Status: en.status, Object: s.object.DeepCopy()}
	en.start(s.generation, now)
	e.save(ctx, s, en) // A status that cannot be written does not stop the work.
	err := e.call(ctx, item)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w: %s", errInterrupted, err.Error())
	}
	en.finish(err, wallClock())
	e.opts.Logger.Log(ctx, logLevels[en.status.Reason], "sync ended",
		"item", s.name, "reason", string(en.status.Reason), "message", en.status.Message, "next", en.status.NextSync)
	return true
}

func (e *engine) call(ctx context.Context, item Item) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			// The value stays out of the status, which more people can read than the log.
			err = errors.New("the sync function panicked: see the loop's log")
			e.opts.Logger.ErrorContext(ctx, "the sync function panicked", "item", item.Name, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return e.sync(ctx, item)
}

func (e *engine) load(ctx context.Context, s subject, en *entry) bool {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	status, err := e.items.load(limited, s)
	switch {
	case errors.Is(err, syncstatus.ErrMalformed):
		e.opts.Logger.WarnContext(ctx, "replacing an unreadable sync status", "item", s.name, "error", err)
		status = Status{}
	case err != nil:
		en.storeFailures++
		e.opts.Logger.ErrorContext(ctx, "cannot read the sync status; the item waits until it can be read", "item", s.name, "error", err)
		return false
	}
	en.status, en.saved, en.loaded, en.storeFailures = status, status, true, 0
	en.inObject = s.hasCondition
	return true
}

// save writes the status if it has changed, even during shutdown: a finished sync must not run again.
func (e *engine) save(ctx context.Context, s subject, en *entry) bool {
	if en.status == en.saved {
		return true
	}
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	inObject, err := e.items.save(limited, s, en.status)
	if err != nil {
		en.storeFailures++
		e.opts.Logger.ErrorContext(ctx, "cannot write the sync status; will try again", "item", s.name, "error", err)
		return false
	}
	en.saved, en.inObject, en.storeFailures = en.status, inObject, 0
	return true
}

// entryFor returns the item's entry, or nil if the item has never asked to be synced.
func (e *engine) entryFor(s subject) *entry {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en, ok := e.entries[s.name]; ok && en.uid == s.uid {
		return en
	}
	if s.unannotated {
		delete(e.entries, s.name)
		return nil
	}
	en := &entry{uid: s.uid}
	e.entries[s.name] = en
	return en
}

func (e *engine) forget(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.entries, name)
}

// wallClock has no monotonic reading, so times compare alike before and after they are stored.
func wallClock() time.Time {
	return time.Now().UTC().Round(0)
}
