package bench_test

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"strconv"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
)

// linearSlack is how much more a service may cost among 1,000 than among 100, and count as linear.
const linearSlack = 1.2

// mockCost is what the runs of one program took, in seconds and bytes.
type mockCost struct{ time, allocated, peak samples }

// BenchmarkMocks runs programs of 100 and 1,000 services under mocks.
func BenchmarkMocks(b *testing.B) {
	const few, many = 100, 1000
	costs := table{{"Program", "Services", "Time", "Allocated", "Peak memory"}}
	measure := func(name string, services int, program func(scenario.Scenario) pulumi.RunFunc) (cost mockCost) {
		s := scenario.Healthy(services)
		s.Namespace = "shop"
		b.Run(fmt.Sprintf("%s/%d", name, services), func(b *testing.B) {
			cost = runMocked(b, program(s), services)
			costs.add(name, strconv.Itoa(services), cost.time.seconds(), megabytes(cost.allocated.median()), megabytes(cost.peak.median()))
		})
		return cost
	}
	small, large := measure("Library", few, withLibrary), measure("Library", many, withLibrary)
	for _, services := range []int{few, many} {
		measure("Plain", services, func(s scenario.Scenario) pulumi.RunFunc { return withPlain(s, false) })
	}

	r := report{tables: []table{costs}}
	if small.time != nil && large.time != nil { // -bench may have left either out.
		limit := linearSlack * many / few
		r.atMost("Mocks: time, 1,000 services to 100", limit, large.time.median()/small.time.median())
		r.atMost("Mocks: allocation, 1,000 services to 100", limit, large.allocated.median()/small.allocated.median())
		r.atMost("Mocks: peak memory, 1,000 services to 100", limit, large.peak.median()/small.peak.median())
	}
	r.print(b)
}

func runMocked(b *testing.B, program pulumi.RunFunc, services int) (cost mockCost) {
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		runtime.GC()
		allocated, stopSampling := readMetrics("/gc/heap/allocs:bytes"), samplePeak()
		b.StartTimer()
		started := time.Now()
		stack := deploytest.Run(b, program)
		cost.time = append(cost.time, time.Since(started).Seconds())
		b.StopTimer()
		cost.peak = append(cost.peak, stopSampling())
		cost.allocated = append(cost.allocated, readMetrics("/gc/heap/allocs:bytes")-allocated)
		require.Len(b, deploytest.All[appsv1.Deployment](b, stack), services)
		b.StartTimer()
	}
	return cost
}

// samplePeak follows how far the heap and the stacks rise above their present size.
func samplePeak() (stop func() float64) {
	inUse := func() float64 {
		return readMetrics("/memory/classes/heap/objects:bytes", "/memory/classes/heap/stacks:bytes")
	}
	base, result := inUse(), make(chan float64)
	go func() {
		for peak := base; ; peak = max(peak, inUse()) {
			select {
			case result <- max(peak, inUse()) - base:
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}

func readMetrics(names ...string) (sum float64) {
	for _, name := range names {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		sum += float64(sample[0].Value.Uint64())
	}
	return sum
}

func megabytes(bytes float64) string { return fmt.Sprintf("%.1f MB", bytes/1e6) }
