package syncer

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// Loop syncs items that it is given by name, such as Pulumi stacks. Make one with [New].
// Its methods are safe to call at any time and from any goroutine, a [Func] included.
type Loop struct {
	store Store
	sync  Func
	opts  Options

	mu      sync.RWMutex
	items   map[string]timing
	running *engine
}

// New returns a Loop with no items. With a nil store nothing is kept, and every item is due at each start.
func New(store Store, fn Func, opts Options) (*Loop, error) {
	opts, err := opts.resolve(fn)
	if err != nil {
		return nil, err
	}
	if store == nil {
		store = noStore{}
	}
	return &Loop{store: store, sync: fn, opts: opts, items: map[string]timing{}}, nil
}

var errNotMade = errors.New("the loop is not set up: make it with syncer.New")

// Set adds an item or changes its spec. A sync that is running is left to finish.
func (l *Loop) Set(name string, spec Spec) error {
	if l == nil || l.sync == nil {
		return errNotMade
	}
	if name == "" {
		return errors.New("the item's name is empty: give it one that stays the same across restarts")
	}
	t, err := newTiming(spec)
	if err != nil {
		return fmt.Errorf("item %q: %w", name, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items[name] = t
	l.notify(name)
	return nil
}

// Delete removes an item, if there is one. A sync that is running is left to finish. The stored status
// stays, and an item that is set again under that name goes on from it.
func (l *Loop) Delete(name string) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.items, name)
	l.notify(name)
}

// Run syncs the items until ctx ends. It then waits for running syncs, stores their outcome and returns
// nil. It can be called again after it has returned.
func (l *Loop) Run(ctx context.Context) error {
	e, err := l.begin()
	if err != nil {
		return err
	}
	e.run(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = nil
	return nil
}

func (l *Loop) begin() (*engine, error) {
	if l == nil || l.sync == nil {
		return nil, errNotMade
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running != nil {
		return nil, errors.New("the loop is already running: call Run once, and raise Options.Workers for more syncs at once")
	}
	l.running = newEngine(l, l.sync, l.opts)
	for name := range l.items {
		l.notify(name)
	}
	return l.running, nil
}

// notify needs l.mu held.
func (l *Loop) notify(name string) {
	if l.running != nil {
		l.running.queue.Add(name)
	}
}

func (l *Loop) get(name string) (subject, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	t, ok := l.items[name]
	return subject{name: name, timing: t}, ok
}

func (l *Loop) load(ctx context.Context, s subject) (Status, error) {
	return l.store.Load(ctx, s.name)
}

func (l *Loop) save(ctx context.Context, s subject, status Status) (inObject bool, err error) {
	return false, l.store.Save(ctx, s.name, status)
}
