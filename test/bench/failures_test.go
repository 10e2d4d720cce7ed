//go:build e2e

package bench_test

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// failure is a release that can never become ready.
type failure struct {
	name   string
	breaks func(*scenario.Scenario)
	reason rollout.Reason
	// status matches what describeContainer says of its pod.
	status string
}

var failures = []*failure{
	{
		"Crash loop", func(s *scenario.Scenario) { s.Command = []string{"app", "exit", "3", "no database"} },
		rollout.ReasonCrashLoop, "Error exit 3",
	},
	{
		"Missing image", func(s *scenario.Scenario) { s.Image = "localhost:5000/app:absent" },
		rollout.ReasonImageNotFound, "ErrImagePull|ImagePullBackOff",
	},
	{"OOM kill", func(s *scenario.Scenario) { s.Command = []string{"app", "oom"} }, rollout.ReasonOOMKilled, "OOMKilled"},
}

type failureTimes map[*failure]map[*tool]samples

// BenchmarkFailures times the first deployment of a broken service. -short leaves out the peers and the other faults.
func BenchmarkFailures(b *testing.B) {
	rig, times := newRig(b), failureTimes{}
	for _, f := range failures {
		times[f] = map[*tool]samples{}
	}
	for b.Loop() {
		for _, f := range failures {
			t := f.trial(rig, libraryTool)
			result := t.up.run(b.Context())
			f.check(t, result, string(f.reason))
			times[f][libraryTool] = append(times[f][libraryTool], result.seconds)
			t.remove()
		}
	}
	var others table
	if !testing.Short() && !b.Failed() {
		var waiting sync.WaitGroup
		slow := prepareSlowFailures(rig)
		waiting.Go(func() { others = slow() })
		timeOutPeers(rig, times)
		waiting.Wait()
	}
	r := times.report()
	r.tables = append(r.tables, others)
	r.print(b)
}

// timeOutPeers runs every peer on every failure, once and all together, because they only wait.
func timeOutPeers(rig *rig, times failureTimes) {
	var runs sync.WaitGroup
	var checks []func()
	for _, f := range failures {
		for _, peer := range peers {
			t := f.trial(rig, peer)
			var result outcome
			runs.Go(func() { result = t.up.run(rig.b.Context()) })
			checks = append(checks, func() {
				f.check(t, result, peer.timedOut)
				times[f][peer] = samples{result.seconds}
				t.remove()
			})
		}
	}
	fmt.Println("The peers are waiting for their timeouts, which takes 10 minutes.")
	runs.Wait()
	for _, check := range checks {
		check()
	}
}

func (f *failure) trial(rig *rig, tool *tool) trial {
	s := scenario.Healthy(1)
	f.breaks(&s)
	return rig.trial(tool, s)
}

// check makes sure that the tool failed in the expected words, and the pod in the expected way.
func (f *failure) check(t trial, result outcome, words string) {
	assert.Error(t.b, result.err, "%s passed:\n%s", f.name, result.output)
	assert.Regexp(t.b, words, result.output, "%s: %v", f.name, result.err)
	pods := kube.List[corev1.Pod](t.b, t.Namespace, "pods")
	require.Len(t.b, pods, 1)
	require.Len(t.b, pods[0].Status.ContainerStatuses, 1)
	assert.Regexp(t.b, f.status, describeContainer(pods[0].Status.ContainerStatuses[0]), "%s: %v", f.name, result.err)
}

func describeContainer(status corev1.ContainerStatus) string {
	var parts []string
	for _, state := range []corev1.ContainerState{status.State, status.LastTerminationState} {
		if state.Waiting != nil {
			parts = append(parts, state.Waiting.Reason)
		}
		if state.Terminated != nil {
			parts = append(parts, fmt.Sprintf("%s exit %d", state.Terminated.Reason, state.Terminated.ExitCode))
		}
	}
	return strings.Join(parts, ", ")
}

func (times failureTimes) report() *report {
	header := []string{"Tool"}
	for _, f := range failures {
		header = append(header, f.name)
	}
	all := table{header}
	for _, tool := range tools {
		row := []string{tool.name}
		for _, f := range failures {
			row = append(row, times[f][tool].seconds())
		}
		all.add(row...)
	}
	r := &report{tables: []table{all}}
	for _, f := range failures {
		if len(times[f]) < len(tools) {
			continue
		}
		fastest := math.Inf(1)
		for _, peer := range peers {
			fastest = min(fastest, times[f][peer].median())
		}
		r.sooner(f.name+", to the fastest peer here", 50, fastest/times[f][libraryTool].median())
	}
	return r
}
