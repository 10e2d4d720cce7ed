package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// samples are the results of several runs.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// seconds shows the median, and the range if there is one.
func (s samples) seconds() string {
	switch len(s) {
	case 0:
		return "-"
	case 1:
		return fmt.Sprintf("%.1f s", s[0])
	default:
		return fmt.Sprintf("%.2f s (%.2f to %.2f)", s.median(), slices.Min(s), slices.Max(s))
	}
}

// table is a Markdown table. Its first row is the header.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) String() string {
	var text strings.Builder
	for i, row := range t {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "|%s\n", strings.Repeat(" --- |", len(row)))
		}
	}
	return text.String()
}

// report is what one case prints. A missed target is a result, and does not fail the benchmark.
type report struct {
	tables  []table
	targets table
}

func (r *report) target(what, target, measured string, met bool) {
	result := "**Missed**"
	if met {
		result = "Met"
	}
	r.targets.add(what, target, measured, result)
}

func (r *report) atMost(what string, limit, ratio float64) {
	r.target(what, fmt.Sprintf("At most %g×", limit), fmt.Sprintf("%.2f×", ratio), ratio <= limit)
}

func (r *report) sooner(what string, least, ratio float64) {
	r.target(what, fmt.Sprintf("%g× sooner", least), fmt.Sprintf("%.1f×", ratio), ratio >= least)
}

// print shows nothing of a benchmark that has failed a check.
func (r *report) print(b *testing.B) {
	if b.Failed() {
		return
	}
	fmt.Printf("\n## %s\n\n", strings.TrimPrefix(b.Name(), "Benchmark"))
	for _, t := range r.tables {
		fmt.Println(t)
	}
	if len(r.targets) > 0 {
		fmt.Println(append(table{{"Case", "Target", "Measured", "Result"}}, r.targets...))
	}
	// The time of a whole round, with every tool and its cleanup, means nothing.
	b.ReportMetric(0, "ns/op")
}
