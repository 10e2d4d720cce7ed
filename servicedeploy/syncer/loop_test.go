package syncer_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

var applyHourly = syncer.Spec{Enabled: true, Period: time.Hour, Policy: syncer.Apply}

func takes(d time.Duration) syncer.Func {
	return func(ctx context.Context, _ syncer.Item) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func returns(err error) syncer.Func {
	return func(context.Context, syncer.Item) error { return err }
}

func TestWhenSyncsStart(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		spec        syncer.Spec
		fn          syncer.Func
		until, want string
		reason      syncer.Reason
	}{
		"disabled":                     {syncer.Spec{}, nil, "1h", "", ""},
		"default period":               {every(0), nil, "2m", "0s 1m0s 2m0s", syncer.ReasonSucceeded},
		"a period counts from the end": {every(time.Minute), takes(90 * time.Second), "5m", "0s 2m30s 5m0s", syncer.ReasonSyncing},
		"cron skips what it overruns":  {cron("* * * * *"), takes(150 * time.Second), "6m", "0s 3m0s 6m0s", syncer.ReasonSyncing},
		"cron in a zone": {
			syncer.Spec{Enabled: true, Schedule: "@daily", TimeZone: "Asia/Tokyo"},
			nil, "40h", "0s 15h0m0s 39h0m0s", syncer.ReasonSucceeded,
		},
		"back-off is capped": {
			cron("@daily"), returns(broken), "19m", "0s 1s 3s 7s 15s 31s 1m3s 2m7s 4m15s 8m31s 13m31s 18m31s", syncer.ReasonFailed,
		},
		"back-off stays within a period": {every(3 * time.Second), returns(broken), "9s", "0s 1s 3s 6s 9s", syncer.ReasonFailed},
		"out of sync is not retried": {
			every(0), returns(fmt.Errorf("%w: x", syncer.ErrOutOfSync)), "1m", "0s 1m0s", syncer.ReasonOutOfSync,
		},
		"postponed is not dropped": {cron("@daily"), returns(syncer.ErrPostponed), "3s", "0s 1s 3s", syncer.ReasonPostponed},
		"a panic is retried": {
			every(0), func(context.Context, syncer.Item) error { panic("boom") }, "3s", "0s 1s 3s", syncer.ReasonFailed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, seen := &memory{}, &calls{then: c.fn}
				start(t, store, seen.sync, syncer.Options{}, c.spec)
				until(c.until)
				require.Equal(t, c.want, strings.Join(seen.of("a"), " "))
				require.Equal(t, c.reason, store.of("a").Reason)
			})
		})
	}
}

func TestStatusTellsAttemptFromSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, results := &memory{}, make(chan error)
		start(t, store, func(context.Context, syncer.Item) error { return <-results }, syncer.Options{}, every(time.Minute))
		at := func(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }
		finish := func(since string, err error) syncer.Status {
			until(since)
			require.Equal(t, syncer.ReasonSyncing, store.of("a").Reason)
			require.False(t, store.of("a").Synchronized())
			results <- err
			synctest.Wait()
			return store.of("a")
		}
		require.Equal(t, syncer.Status{
			Reason: syncer.ReasonSucceeded, Message: "the last sync succeeded",
			LastTransition: at(5), LastSync: at(5), LastSuccess: at(5), NextSync: at(65),
		}, finish("5s", nil))
		require.Equal(t, syncer.Status{
			Reason: syncer.ReasonFailed, Message: "broken",
			LastTransition: at(65), LastSync: at(70), LastSuccess: at(5), NextSync: at(71),
		}, finish("70s", errors.New("broken")))
		require.Equal(t, at(70), finish("72s", syncer.ErrPostponed).LastSync, "a postponement is no attempt")
		require.Equal(t, at(140), finish("80s", nil).NextSync)

		last := finish("140s", errors.New("x"+strings.Repeat("é", 40000)))
		require.Equal(t, at(141), last.NextSync, "a success resets the back-off")
		require.Less(t, len(last.Message), 5000)
		require.True(t, utf8.ValidString(last.Message))
	})
}

func TestChangesTakeEffectAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		to   syncer.Spec
		opts syncer.Options
		want string
	}{
		"unchanged":             {to: every(time.Hour), want: "0s 1h0m0s"},
		"shorter":               {to: every(40 * time.Minute), want: "0s 40m0s"},
		"shorter and lapsed":    {to: every(25 * time.Minute), want: "0s 30m0s 55m0s"},
		"longer":                {to: every(2 * time.Hour), want: "0s"},
		"cron makes nothing up": {to: cron("10,45 * * * *"), want: "0s 45m0s"},
		"disabled":              {to: syncer.Spec{}, want: "0s"},
		"policy":                {to: applyHourly, want: "0s 30m0s"},
		"policy, ignored":       {to: applyHourly, opts: syncer.Options{IgnoreChanges: true}, want: "0s 1h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				seen := &calls{}
				loop, _ := start(t, nil, seen.sync, c.opts, every(time.Hour))
				until("30m")
				require.NoError(t, loop.Set("a", c.to))
				until("1h")
				require.Equal(t, c.want, strings.Join(seen.of("a"), " "))
			})
		})
	}
}

func TestDisableEnableDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, seen := &memory{}, &calls{}
		loop, _ := start(t, store, seen.sync, syncer.Options{}, every(time.Hour))
		require.NoError(t, loop.Set("a", syncer.Spec{}))
		until("10m")
		require.Equal(t, syncer.ReasonDisabled, store.of("a").Reason)
		require.Zero(t, store.of("a").NextSync)
		require.Equal(t, epoch, store.of("a").LastSuccess)

		require.NoError(t, loop.Set("a", every(time.Hour)))
		until("20m")
		loop.Delete("a")
		until("5h")
		require.Equal(t, []string{"0s", "10m0s"}, seen.of("a"))
	})
}

func TestRestart(t *testing.T) {
	skip := syncer.Options{SkipMissed: true}
	for name, c := range map[string]struct {
		before, after syncer.Spec
		opts          syncer.Options
		back, want    string
	}{
		"a period holds":               {every(2 * time.Hour), every(2 * time.Hour), skip, "30m", "2h0m0s 4h0m0s"},
		"cron holds":                   {cron("0 */2 * * *"), cron("0 */2 * * *"), skip, "30m", "2h0m0s 4h0m0s"},
		"@every holds":                 {cron("@every 2h"), cron("@every 2h"), skip, "30m", "2h0m0s 4h0m0s"},
		"missed periods collapse":      {every(time.Hour), every(time.Hour), skip, "3h30m", "3h30m0s"},
		"missed cron runs collapse":    {cron("@hourly"), cron("@hourly"), syncer.Options{}, "3h30m", "3h30m0s 4h0m0s"},
		"missed cron runs are skipped": {cron("@hourly"), cron("@hourly"), skip, "3h30m", "4h0m0s"},
		"shortened meanwhile":          {every(24 * time.Hour), every(2 * time.Hour), skip, "30m", "2h30m0s"},
		"moved meanwhile":              {cron("0 1 * * *"), cron("0 3 * * *"), skip, "30m", "3h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, err := syncer.FileStore(t.TempDir())
				require.NoError(t, err)
				_, stop := start(t, store, returns(nil), c.opts, c.before)
				stop()
				until(c.back)
				seen := &calls{}
				start(t, store, seen.sync, c.opts, c.after)
				until("4h")
				require.Equal(t, c.want, strings.Join(seen.of("a"), " "))
			})
		})
	}
}

func TestRestartAfterDriftWasFound(t *testing.T) {
	for name, c := range map[string]struct {
		spec syncer.Spec
		opts syncer.Options
		want string
	}{
		"still observing":   {spec: every(time.Hour), want: "1h0m0s"},
		"applying":          {spec: applyHourly, want: "10m0s"},
		"applying, ignored": {spec: applyHourly, opts: syncer.Options{IgnoreChanges: true}, want: "1h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, seen := &memory{}, &calls{then: returns(syncer.ErrOutOfSync)}
				_, stop := start(t, store, returns(syncer.ErrOutOfSync), c.opts, every(time.Hour))
				stop()
				until("10m")
				start(t, store, seen.sync, c.opts, c.spec)
				until("1h")
				require.Equal(t, c.want, strings.Join(seen.of("a"), " "))
			})
		})
	}
}

func TestShutdownWaitsAndAnInterruptedSyncRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memory{}
		seen := &calls{then: func(ctx context.Context, _ syncer.Item) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			return ctx.Err()
		}}
		loop, stop := start(t, store, seen.sync, syncer.Options{}, every(time.Hour))
		require.ErrorContains(t, loop.Run(t.Context()), "already running")
		stop()
		require.Equal(t, time.Minute, time.Since(epoch))
		require.Equal(t, syncer.ReasonFailed, store.of("a").Reason)
		require.Contains(t, store.of("a").Message, "stopped during the sync")

		background(t, loop.Run)
		require.Equal(t, []string{"0s", "1m0s"}, seen.of("a"))
	})
}

func TestKilledSyncIsNotLeftSyncing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memory{statuses: map[string]syncer.Status{"a": {Reason: syncer.ReasonSyncing, NextSync: epoch.Add(-time.Hour)}}}
		start(t, store, returns(nil), syncer.Options{SkipMissed: true}, cron("@hourly"))
		require.Equal(t, syncer.ReasonFailed, store.of("a").Reason)
		require.Equal(t, epoch.Add(time.Hour), store.of("a").NextSync)
	})
}

func TestOneItemNeverRunsTwiceAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := &calls{then: takes(time.Minute)}
		loop, _ := start(t, nil, seen.sync, syncer.Options{}, every(time.Hour))
		loop.Delete("a")
		synctest.Wait()
		require.NoError(t, loop.Set("a", every(time.Second)))
		until("90s")
		require.Equal(t, []string{"0s", "1m1s"}, seen.of("a"))
	})
}

func TestWorkersAreBoundedAndItemsCostNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running, finished atomic.Int32
		before := runtime.NumGoroutine()
		loop, _ := start(t, nil, func(_ context.Context, item syncer.Item) error {
			assert.LessOrEqual(t, running.Add(1), int32(3))
			defer running.Add(-1)
			if item.Name == "a" {
				panic("this stops nothing else")
			}
			time.Sleep(time.Second)
			finished.Add(1)
			return nil
		}, syncer.Options{Workers: 3}, every(0))
		for i := range 3000 {
			require.NoError(t, loop.Set(strconv.Itoa(i), cron("@daily")))
		}
		until("1000s")
		require.EqualValues(t, 3000, finished.Load())
		require.Less(t, runtime.NumGoroutine()-before, 20)
	})
}

func TestStoreFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, seen, down := &memory{}, &calls{}, errors.New("down")
		store.fail(down, down)
		start(t, store, seen.sync, syncer.Options{}, every(time.Hour))
		until("2s")
		require.Empty(t, seen.of("a"), "without its status, nothing says that the item is due")

		store.fail(nil, down)
		until("1m")
		require.Zero(t, store.of("a"))
		store.fail(nil, nil)
		until("10m")
		require.True(t, store.of("a").Synchronized())
		require.Equal(t, []string{"3s"}, seen.of("a"), "the write is retried, and the sync is not")
	})
}

func TestLoopMisuse(t *testing.T) {
	_, err := syncer.New(nil, nil, syncer.Options{Workers: -1})
	require.ErrorContains(t, err, "sync function is nil")
	require.ErrorContains(t, err, "number of workers")

	loop, err := syncer.New(nil, returns(nil), syncer.Options{})
	require.NoError(t, err)
	require.ErrorContains(t, loop.Set("", every(0)), "name is empty")
	require.ErrorContains(t, loop.Set("a", every(-time.Second)), `item "a": sync period -1s is negative`)
}

func TestALoopThatNewDidNotMakeSaysSo(t *testing.T) {
	for _, loop := range []*syncer.Loop{nil, {}} {
		assert.ErrorContains(t, loop.Set("a", syncer.Spec{}), "syncer.New")
		assert.ErrorContains(t, loop.Run(t.Context()), "syncer.New")
		assert.NotPanics(t, func() { loop.Delete("a") })
	}
}
