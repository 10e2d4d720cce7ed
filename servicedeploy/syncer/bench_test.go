//go:build unix

package syncer_test

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

const benchItems = 10_000

// BenchmarkLateness measures how long after its due time a sync starts. One operation is five syncs of
// every item, after the first.
func BenchmarkLateness(b *testing.B) {
	for name, spec := range map[string]func(i int) syncer.Spec{
		"spread": func(i int) syncer.Spec { return every(time.Second + time.Duration(i)*time.Second/benchItems) },
		// "@every" fires on whole seconds, so all items are due at the same instant.
		"burst": func(int) syncer.Spec { return cron("@every 2s") },
	} {
		b.Run(name, func(b *testing.B) {
			var lateness []time.Duration
			for b.Loop() {
				samples := make(chan time.Duration, 5*benchItems)
				stop := runItems(b, spec, func(ctx context.Context, item syncer.Item) error {
					if !item.Status.LastSync.IsZero() {
						select {
						case samples <- time.Since(item.Status.NextSync):
						case <-ctx.Done():
						}
					}
					return nil
				})
				for range cap(samples) {
					lateness = append(lateness, <-samples)
				}
				stop()
			}
			slices.Sort(lateness)
			b.ReportMetric(lateness[len(lateness)/2].Seconds()*1e3, "p50-ms")
			b.ReportMetric(lateness[len(lateness)*99/100].Seconds()*1e3, "p99-ms")
		})
	}
}

// BenchmarkIdle measures the whole process while no item is due. One operation is ten seconds.
func BenchmarkIdle(b *testing.B) {
	var first sync.WaitGroup
	first.Add(benchItems)
	goroutines, heap := runtime.NumGoroutine(), liveHeap()
	defer runItems(b, func(int) syncer.Spec { return every(24 * time.Hour) }, func(context.Context, syncer.Item) error {
		first.Done()
		return nil
	})()
	first.Wait()
	heap = liveHeap() - heap

	before := cpuTime(b)
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	b.ReportMetric(100*(cpuTime(b)-before).Seconds()/b.Elapsed().Seconds(), "cpu-%")
	b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines")
	b.ReportMetric(heap/benchItems, "heap-B/item")
}

func runItems(b *testing.B, spec func(int) syncer.Spec, fn syncer.Func) (stop func()) {
	loop, err := syncer.New(nil, fn, syncer.Options{Logger: quiet})
	require.NoError(b, err)
	for i := range benchItems {
		require.NoError(b, loop.Set(strconv.Itoa(i), spec(i)))
	}
	ctx, cancel := context.WithCancel(b.Context())
	var done sync.WaitGroup
	done.Go(func() { assert.NoError(b, loop.Run(ctx)) })
	return func() {
		cancel()
		done.Wait()
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
