//go:build e2e

package bench_test

import (
	"testing"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
)

// BenchmarkChain times three new services, each of which waits for the one before. The tools take
// turns, so that a change in the machine's load reaches all of them.
func BenchmarkChain(b *testing.B) {
	rig, times := newRig(b), map[*tool]samples{}
	s := scenario.Healthy(3)
	s.Chained = true
	for b.Loop() {
		for _, tool := range tools {
			t := rig.trial(tool, s)
			times[tool] = append(times[tool], t.deploy())
			t.remove()
		}
	}

	all := table{{"Tool", "Time"}}
	for _, tool := range tools {
		all.add(tool.name, times[tool].seconds())
	}
	r, own := report{tables: []table{all}}, times[libraryTool].median()
	r.sooner("Chain of three, to plain Pulumi", 5, times[plainTool].median()/own)
	r.atMost("Chain of three, to tuned Pulumi", 1.2, own/times[tunedTool].median())
	r.atMost("Chain of three, to kubectl", 1.1, own/times[kubectlTool].median())
	r.print(b)
}
