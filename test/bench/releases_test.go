//go:build e2e

package bench_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// update is the second release of a service that is under load.
type update struct {
	name string
	// first has the settings of both releases, and second makes the new one.
	first, second func(*scenario.Scenario)
	// says is in the library's output. It fails unless the release is good.
	says string
	good bool

	library, helm results
}

// results has one sample for each run.
type results struct {
	seconds, harmed, servingAfter samples
	requests                      int
	green                         bool
}

func unchanged(*scenario.Scenario) {}
func better(s *scenario.Scenario)  { s.Message = scenario.GoodAnswer + " 2" }

// BenchmarkUpdate times a good rolling update. The tools take turns, since one run says little about any of them.
func BenchmarkUpdate(b *testing.B) {
	rig, good := newRig(b), update{first: unchanged, second: better}
	tools := []*tool{libraryTool, tunedTool, helmTool}
	measured := make([]results, len(tools))
	for b.Loop() {
		for i, tool := range tools {
			t, next := good.prepare(rig, tool)
			result := measured[i].measure(t, next)()
			require.NoError(b, result.err, result.output)
			t.remove()
		}
	}
	rows := table{{"Tool", "Command ends", "Failed or wrong requests"}}
	for i, m := range measured {
		rows.add(tools[i].name, m.seconds.seconds(), fmt.Sprintf("%.0f of %d", m.harmed.sum(), m.requests))
	}
	r := &report{tables: []table{rows}}
	r.atMost("Good rolling update, to Helm", 1.4, measured[0].seconds.median()/measured[2].seconds.median())
	r.print(b)
}

// BenchmarkReleases times bad and good releases of a running service. -short leaves Helm out.
func BenchmarkReleases(b *testing.B) {
	var (
		canary   = func(s *scenario.Scenario) { s.Canary = true }
		recreate = func(s *scenario.Scenario) { s.Recreate, s.Rollback = true, true }
		crash    = failures[0].breaks
		missing  = failures[1].breaks
		wrong    = func(s *scenario.Scenario) { s.Message = "wrong" }

		plainCrash = &update{name: "Crash, with none of the calls", first: unchanged, second: crash, says: "CrashLoopBackOff"}
		canaries   = []*update{
			{name: "Canary: crash", first: canary, second: crash, says: "CrashLoopBackOff"},
			{name: "Canary: missing image", first: canary, second: missing, says: "ImageNotFound"},
			{name: "Canary: wrong answer", first: canary, second: wrong, says: "check GET / failed"},
		}
		undoneCrash = &update{name: "Recreate and rollback: crash", first: recreate, second: crash, says: "Rolled back"}
		unpulled    = &update{name: "Recreate and rollback: missing image", first: recreate, second: missing, says: "cannot be pulled"}
		plainGood   = &update{name: "Good, with none of the calls", first: unchanged, second: better, good: true}
		canaryGood  = &update{name: "Good, with a canary", first: canary, second: better, good: true, says: "The canary has passed"}

		withHelm = append([]*update{undoneCrash, unpulled}, canaries...)
		all      = []*update{plainCrash, canaries[0], canaries[1], canaries[2], undoneCrash, unpulled, plainGood, canaryGood}
	)
	rig := newRig(b)
	for b.Loop() {
		for _, u := range all {
			t, next := u.prepare(rig, libraryTool)
			result := u.library.measure(t, next)()
			assert.Equal(b, u.good, result.err == nil, "%s:\n%s", u.name, result.output)
			assert.Contains(b, result.output, u.says, u.name)
			t.remove()
		}
	}
	if !testing.Short() && !b.Failed() {
		upgradeWithHelm(rig, withHelm)
	}

	rows := table{{"Release", "Tool", "Result", "Command ends", "Failed or wrong requests", "Serving again"}}
	for _, u := range all {
		u.library.addRow(&rows, u.name, libraryTool)
		u.helm.addRow(&rows, "", helmTool)
	}
	r := &report{tables: []table{rows}}
	for _, u := range append(canaries, unpulled) {
		r.target(u.name+": failed or wrong requests", "0", fmt.Sprint(u.library.harmed.sum()), u.library.harmed.sum() == 0)
		if u != unpulled {
			r.atMost(u.name+": verdict, to a crash without one", 1.5, u.library.seconds.median()/plainCrash.library.seconds.median())
		}
	}
	if len(undoneCrash.helm.servingAfter) > 0 {
		r.sooner(undoneCrash.name+": serving again, to Helm",
			30, undoneCrash.helm.servingAfter.median()/undoneCrash.library.servingAfter.median())
	}
	r.atMost("Good release with a canary, to one without", 2, canaryGood.library.seconds.median()/plainGood.library.seconds.median())
	r.print(b)
}

// upgradeWithHelm runs each bad update once. They run together, because they mostly wait.
func upgradeWithHelm(rig *rig, updates []*update) {
	var runs sync.WaitGroup
	var waiting []func() outcome
	var trials []trial
	for _, u := range updates {
		t, next := u.prepare(rig, helmTool)
		trials, waiting = append(trials, t), append(waiting, u.helm.measure(t, next))
	}
	fmt.Println("Helm is waiting for its timeouts, which takes 5 minutes.")
	for _, run := range waiting {
		runs.Go(func() {
			if result := run(); result.err != nil {
				assert.Contains(rig.b, result.output, "has been rolled back")
			}
		})
	}
	runs.Wait()
	for _, t := range trials {
		t.remove()
	}
}

// prepare deploys the first release, and returns the command for the second.
func (u *update) prepare(rig *rig, tool *tool) (trial, script) {
	s := scenario.Healthy(1)
	s.Message = scenario.GoodAnswer + " 1"
	if u.first(&s); tool == helmTool {
		s.Canary, s.Rollback = false, false
	}
	t := rig.trial(tool, s)
	t.deploy()
	kube.Call(rig.b, t.Namespace, t.Names()[0], "/")
	s = t.Scenario
	u.second(&s)
	return t, t.next(rig, tool, s)
}

// next returns the command that releases s in the place of what the trial has deployed.
func (t trial) next(rig *rig, tool *tool, s scenario.Scenario) script {
	if tool == helmTool {
		next := prepareHelm(rig, s).up
		return next.with(append(next.commands[0], "--rollback-on-failure"))
	}
	encoded, err := json.Marshal(s)
	require.NoError(rig.b, err)
	t.up.with([]string{"pulumi", "config", "set", "--plaintext", scenario.ConfigKey, string(encoded)}).succeed(rig.b)
	return t.up
}

// measure returns what runs the command under load, on any goroutine. The load goes on until the service has
// answered again, and for 3 s more.
func (r *results) measure(t trial, next script) func() outcome {
	url := kube.URL(t.b, t.Namespace, t.Names()[0])
	return func() outcome {
		// A connection that is tried in an outage can hang for seconds after it, and the one client would not see the outage end.
		impatient := &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 500 * time.Millisecond}).DialContext}
		stop, started := kube.SendTrafficOver(t.b, impatient, url), time.Now()
		result := next.run(t.b.Context())
		assert.Eventually(t.b, func() bool { return answers(url) }, time.Minute, 100*time.Millisecond, "it never served again:\n%s",
			result.output)
		time.Sleep(3 * time.Second)
		seen := stop()
		harmed := len(seen.Failures)
		if r.requests += harmed; harmed > 0 {
			r.servingAfter = append(r.servingAfter, seen.LastFailure.Sub(started).Seconds())
		}
		for answer, count := range seen.Answers {
			if r.requests += count; !strings.HasPrefix(answer, scenario.GoodAnswer) {
				harmed += count
			}
		}
		r.seconds, r.harmed, r.green = append(r.seconds, result.seconds), append(r.harmed, float64(harmed)), result.err == nil
		return result
	}
}

func answers(url string) bool {
	response, err := (&http.Client{Timeout: time.Second}).Head(url)
	return err == nil && response.Body.Close() == nil
}

func (r *results) addRow(rows *table, name string, tool *tool) {
	if len(r.seconds) > 0 {
		verdict := map[bool]string{true: "Passes", false: "Fails"}[r.green]
		rows.add(name, tool.name, verdict, r.seconds.seconds(),
			fmt.Sprintf("%.0f of %d", r.harmed.sum(), r.requests), r.servingAfter.seconds())
	}
}

func (s samples) sum() (total float64) {
	for _, sample := range s {
		total += sample
	}
	return total
}
