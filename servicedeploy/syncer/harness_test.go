package syncer_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// epoch is where the clock of a synctest bubble starts.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

var quiet = slog.New(slog.DiscardHandler)

func every(period time.Duration) syncer.Spec { return syncer.Spec{Enabled: true, Period: period} }
func cron(schedule string) syncer.Spec       { return syncer.Spec{Enabled: true, Schedule: schedule} }

// until advances the clock to a time since the epoch, and lets everything that is due run.
func until(since string) {
	d, err := time.ParseDuration(since)
	if err != nil {
		panic(err)
	}
	time.Sleep(time.Until(epoch.Add(d)))
	synctest.Wait()
}

// calls records when each item's syncs start, and then runs then, if set.
type calls struct {
	then syncer.Func

	mu     sync.Mutex
	starts map[string][]string
}

func (c *calls) sync(ctx context.Context, item syncer.Item) error {
	c.mu.Lock()
	if c.starts == nil {
		c.starts = map[string][]string{}
	}
	c.starts[item.Name] = append(c.starts[item.Name], time.Since(epoch).String())
	c.mu.Unlock()
	if c.then == nil {
		return nil
	}
	return c.then(ctx, item)
}

func (c *calls) of(name string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.starts[name])
}

// memory is a Store that can be made to fail.
type memory struct {
	mu       sync.Mutex
	statuses map[string]syncer.Status
	loadErr  error
	saveErr  error
}

func (m *memory) Load(_ context.Context, name string) (syncer.Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.statuses[name], m.loadErr
}

func (m *memory) Save(ctx context.Context, name string, status syncer.Status) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if m.saveErr != nil {
		return m.saveErr
	}
	if m.statuses == nil {
		m.statuses = map[string]syncer.Status{}
	}
	m.statuses[name] = status
	return nil
}

func (m *memory) of(name string) syncer.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.statuses[name]
}

func (m *memory) fail(load, save error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loadErr, m.saveErr = load, save
}

// background calls run until stop is called or the test ends.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() { assert.NoError(t, run(ctx)) })
	stop = func() {
		cancel()
		done.Wait()
	}
	t.Cleanup(stop)
	synctest.Wait()
	return stop
}

// start runs a loop with one item, "a".
func start(t *testing.T, store syncer.Store, fn syncer.Func, opts syncer.Options, spec syncer.Spec) (loop *syncer.Loop, stop func()) {
	t.Helper()
	opts.Logger = quiet
	loop, err := syncer.New(store, fn, opts)
	require.NoError(t, err)
	require.NoError(t, loop.Set("a", spec))
	return loop, background(t, loop.Run)
}
