//go:build e2e

package bench_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

var services = flag.Int("services", 100, "how many services BenchmarkScale deploys")

// turnsInARun is more than one since these commands are short, and the machine's speed changes within seconds.
const turnsInARun = 3

// scaleCost is what one tool took. The requests are the library's own.
type scaleCost struct {
	first, unchanged, preview    samples
	firstRequests, laterRequests stack.Requests
	// processor is the time that the machine's cores were busy in the first deployment, in seconds.
	processor float64
	// memory is the peak of a Pulumi program in the first deployment, in MiB.
	memory float64
}

// BenchmarkScale deploys many independent services once with each tool, on a cluster with no other pods. Then Pulumi's
// stacks take turns at an unchanged update and a preview, beside the library's pods.
func BenchmarkScale(b *testing.B) {
	rig := newRig(b)
	proxy := rig.throughProxy()

	one := rig.trial(libraryTool, scenario.Healthy(1))
	one.deploy()
	alone := proxy.Take()
	require.Positive(b, alone.PeakWatches, "the proxy does not see the library's requests")
	one.remove()

	costs, trials := map[*tool]*scaleCost{}, map[*tool]trial{}
	for _, tool := range append(slices.Clip(peers), libraryTool) {
		t := rig.trial(tool, scenario.Healthy(*services))
		trials[tool], costs[tool] = t, measureFirst(t, proxy)
		if t.preview.commands == nil {
			costs[tool].unchanged = samples{t.unchanged.succeed(b).seconds}
			t.remove()
		} else if tool != libraryTool {
			t.stopPods()
		}
	}
	for b.Loop() {
		for _, tool := range slices.Repeat([]*tool{libraryTool, plainTool, tunedTool}, turnsInARun) {
			cost, t := costs[tool], trials[tool]
			cost.unchanged = append(cost.unchanged, t.unchanged.succeed(b).seconds)
			cost.preview = append(cost.preview, t.preview.succeed(b).seconds)
		}
	}
	costs[libraryTool].laterRequests = proxy.Take()
	trials[libraryTool].remove()
	reportScale(costs, alone).print(b)
}

func measureFirst(t trial, proxy *stack.Proxy) *scaleCost {
	memoryFile := filepath.Join(t.b.TempDir(), "memory")
	t.up.env = append(slices.Clip(t.up.env), scenario.MemoryFile+"="+memoryFile)
	before := busySeconds(t.b)
	cost := &scaleCost{first: samples{t.deploy()}}
	cost.processor, cost.firstRequests = busySeconds(t.b)-before, proxy.Take()
	if t.preview.commands != nil {
		text, err := os.ReadFile(memoryFile)
		require.NoError(t.b, err)
		kibibytes, err := strconv.Atoi(string(text))
		require.NoError(t.b, err)
		cost.memory = float64(kibibytes) / 1024
	}
	return cost
}

// busySeconds is how long the machine's cores have worked since it started, added up.
func busySeconds(b *testing.B) float64 {
	text, err := os.ReadFile("/proc/uptime")
	require.NoError(b, err)
	var up, idle float64
	_, err = fmt.Sscan(string(text), &up, &idle)
	require.NoError(b, err)
	return up*float64(runtime.NumCPU()) - idle
}

func reportScale(costs map[*tool]*scaleCost, alone stack.Requests) *report {
	times := table{{"Tool", "First deployment", "Its processor time, cluster included", "Unchanged", "Preview", "The program's peak memory"}}
	for _, tool := range tools {
		cost, memory := costs[tool], "-"
		if cost.memory > 0 {
			memory = fmt.Sprintf("%.0f MiB", cost.memory)
		}
		processor := fmt.Sprintf("%.0f s", cost.processor)
		times.add(tool.name, cost.first.seconds(), processor, cost.unchanged.seconds(), cost.preview.seconds(), memory)
	}
	r, own, peer := &report{tables: []table{times}}, costs[libraryTool], costs[plainTool]

	many := fmt.Sprintf("%d services: ", *services)
	requests := table{{"The library's own traffic", "Requests", "Most watches at once"}}
	add := func(what string, counts stack.Requests) {
		requests.add(what, strconv.Itoa(counts.Total), strconv.Itoa(counts.PeakWatches))
	}
	add("1 service: first up", alone)
	add(many+"first up", own.firstRequests)
	add(many+"every unchanged up and preview", own.laterRequests)
	r.tables = append(r.tables, requests)

	watches := own.firstRequests.PeakWatches
	r.atMost(many+"first up, to plain Pulumi", 1, own.first.median()/peer.first.median())
	r.atMost(many+"first up, to kubectl", 1.2, own.first.median()/costs[kubectlTool].first.median())
	r.target(many+"watches", fmt.Sprintf("%d, as for one", alone.PeakWatches), strconv.Itoa(watches), watches <= alone.PeakWatches)
	r.atMost(many+"unchanged up, to plain Pulumi", 1.3, own.unchanged.median()/peer.unchanged.median())
	r.atMost(many+"preview, to plain Pulumi", 1.2, own.preview.median()/peer.preview.median())
	r.atMost(many+"the program's peak memory, to plain Pulumi", 1.5, own.memory/peer.memory)
	each := own.laterRequests.Total / (len(own.unchanged) + len(own.preview))
	r.target(many+"requests in each of those two", "1", strconv.Itoa(each), each <= 1)
	return r
}
