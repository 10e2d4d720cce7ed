package leader

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// lease is one stored Lease, with the API server's check for stale writes.
type lease struct {
	mu      sync.Mutex
	record  resourcelock.LeaderElectionRecord
	version int
	cutOff  string
}

// replica is one process's view of a lease.
type replica struct {
	*lease
	name string
	seen int
}

func (r *replica) Identity() string   { return r.name }
func (r *replica) Describe() string   { return "test" }
func (r *replica) RecordEvent(string) {}

func (r *replica) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.version == 0 {
		return nil, nil, apierrors.NewNotFound(schema.GroupResource{}, "test")
	}
	record := r.record
	r.seen = r.version
	raw, err := json.Marshal(record)
	return &record, raw, err
}

func (r *replica) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.Update(ctx, record)
}

func (r *replica) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cutOff == r.name || r.seen != r.version {
		return errors.New("refused")
	}
	r.version++
	r.record, r.seen = record, r.version
	return nil
}

// term is when a replica's work ran, and what Run returned.
type term struct {
	began, ended time.Time
	err          error
}

// join starts a replica whose work takes linger to stop.
func (l *lease) join(ctx context.Context, name string, linger time.Duration) <-chan term {
	result := make(chan term, 1)
	go func() {
		var t term
		opts := Options{Duration: defaultDuration, Logger: slog.New(slog.DiscardHandler)}
		t.err = run(ctx, &replica{lease: l, name: name}, opts, func(ctx context.Context) error {
			t.began = time.Now()
			<-ctx.Done()
			time.Sleep(linger)
			t.ended = time.Now()
			return nil
		})
		result <- t
	}()
	synctest.Wait()
	return result
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestLeaseIsHeldUntilWorkReturnsAndThenHandedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lease
		a := l.join(within(t, time.Minute), "a", 2*time.Minute)
		b := l.join(within(t, time.Hour), "b", 0)
		require.Zero(t, <-l.join(within(t, time.Minute), "never elected", 0))

		first, second := <-a, <-b
		require.NoError(t, first.err)
		require.NoError(t, second.err)
		require.WithinRange(t, second.began, first.ended, first.ended.Add(5*time.Second))
	})
}

func TestLostLeaseStopsWorkBeforeASuccessorStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lease
		a := l.join(t.Context(), "a", 2*time.Second)
		b := l.join(within(t, time.Hour), "b", 0)
		time.Sleep(time.Minute)
		l.mu.Lock()
		l.cutOff = "a"
		l.mu.Unlock()

		first, second := <-a, <-b
		require.ErrorIs(t, first.err, ErrLost)
		require.True(t, second.began.After(first.ended))
	})
}

func TestWorksErrorIsReturnedAndTheLeaseReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lease
		broken := errors.New("broken")
		opts := Options{Duration: defaultDuration, Logger: slog.New(slog.DiscardHandler)}
		require.Equal(t, broken, run(t.Context(), &replica{lease: &l, name: "a"}, opts, func(context.Context) error { return broken }))
		require.Empty(t, l.record.HolderIdentity)
	})
}

func TestMisuse(t *testing.T) {
	err := Run(t.Context(), nil, Options{Duration: 2500 * time.Millisecond}, nil)
	for _, want := range []string{"not a valid name", "whole seconds", "rest config"} {
		require.ErrorContains(t, err, want)
	}
}
