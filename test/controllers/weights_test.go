//go:build e2e

package controllers_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/releases"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

type step = servicedeploy.Step

// otherRoute answers like "/", through the second rule of a second route.
const otherRoute = "/env/MESSAGE"

// routed is a release of two pods behind the gateway. It has a canary if it has steps.
type routed struct {
	Namespace, Message string
	Steps              []step
	Soak               time.Duration
	Selector           map[string]string
	TwoRoutes          bool
}

func (r routed) program(checks ...check.Check) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		b := servicedeploy.New("web", pulumi.String("localhost:5000/app:1")).InNamespace(pulumi.String(r.Namespace)).WithReplicas(2).
			WithEnv("MESSAGE", pulumi.String(r.Message)).WithHealthCheck("/healthz").WithChecks(checks...).
			WithLabels(pulumi.StringMap{"version": pulumi.String(r.Message)}). // So each release writes the routes too.
			WithHTTPRoute(servicedeploy.HTTPRoute{Gateway: pulumi.String("edge")})
		if r.TwoRoutes {
			b.WithHTTPRoute(servicedeploy.HTTPRoute{Name: "more", Gateway: pulumi.String("edge"),
				Paths: []servicedeploy.Path{{Path: "/healthz", Exact: true}, {Path: "/env"}}})
		}
		if len(r.Steps) > 0 {
			b.WithCanary(r.Steps...)
		}
		if r.Selector != nil {
			b.WithSelector(r.Selector).WithPDB()
		}
		if r.Soak > 0 {
			b.WithSoak(r.Soak)
		}
		_, err := b.Deploy(ctx)
		return err
	}
}

func TestMain(m *testing.M) { stack.Main(m, func(r routed) pulumi.RunFunc { return r.program() }) }

// gateway is a stack behind its own Traefik, whose first release answers "old". Requests flow until the test ends.
type gateway struct {
	*stack.Stack
	t        *testing.T
	url      string
	written  string
	first    routed
	client   *releases.Client
	workload releases.Workload
	// lastSeen has, for each answer, when the last request that got it was sent.
	lastSeen sync.Map
}

var keptAlive = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}, Timeout: 10 * time.Second}

func behindGateway(t *testing.T, port int, first routed, options ...stack.Option) *gateway {
	g := &gateway{Stack: stack.New(t, options...), t: t, first: first, url: fmt.Sprintf("http://%s:%d", nodeIP, port)}
	startTraefik(t, g.Namespace, port)
	if len(options) > 0 {
		g.SetInput(g.release("old", first.Steps...))
		g.Up(nil)
	} else {
		g.Up(g.release("old", first.Steps...).program())
	}
	kube.Eventually(t, "the gateway answers", func() bool { return g.get("") == "old" })
	var err error
	g.client, err = releases.NewClient(kube.Config(t))
	require.NoError(t, err)
	g.written, g.workload = g.rules(), releases.Workload{Kind: rollout.KindDeployment, Namespace: g.Namespace, Name: "web"}
	return g
}

// watch sends requests until its result is called. None of them may fail.
func (g *gateway) watch() (stop func()) {
	ctx, cancel := context.WithCancel(g.t.Context())
	answers := map[string]int{}
	var sending sync.WaitGroup
	sending.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			sent, answer := time.Now(), g.get("")
			g.lastSeen.Store(answer, sent)
			answers[answer]++
		}
	})
	return func() {
		cancel()
		sending.Wait()
		g.t.Log("the steady requests got", answers)
		for answer := range answers {
			assert.Contains(g.t, []string{"old", "new"}, answer)
		}
	}
}

func (g *gateway) last(answer string) time.Time {
	value, _ := g.lastSeen.Load(answer)
	at, _ := value.(time.Time)
	return at
}

func (g *gateway) release(message string, steps ...step) routed {
	return routed{Namespace: g.Namespace, Message: message, Steps: steps, Selector: g.first.Selector, TwoRoutes: g.first.TwoRoutes}
}

// get returns the answer, or what went wrong.
func (g *gateway) get(tester string) string { return g.getPath("/", tester) }

func (g *gateway) getPath(path, tester string) string {
	request, _ := http.NewRequest(http.MethodGet, g.url+path, nil) // The address is valid.
	request.Header.Set("X-Canary", tester)
	response, err := keptAlive.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Sprint(response.Status, err)
	}
	return string(body)
}

func (g *gateway) count(requests int, tester string) map[string]int {
	answers := map[string]int{}
	for range requests {
		answers[g.get(tester)]++
	}
	return answers
}

func (g *gateway) rules() string {
	return kube.Kubectl(g.t, "-n", g.Namespace, "get", "httproutes", "-o",
		`jsonpath={.items[*].spec}{.items[*].metadata.annotations.servicedeploy/rolled-back}`)
}

func (g *gateway) waitsAt(step int) func() bool {
	return g.isIn(fmt.Sprint("waiting for approval of step ", step))
}

func (g *gateway) isIn(phase string) func() bool {
	return func() bool {
		status, err := g.client.Status(g.t.Context(), g.workload)
		return err == nil && status.Latest.Phase == phase
	}
}

// upMeanwhile starts an update, and returns what waits for its end.
func (g *gateway) upMeanwhile(program pulumi.RunFunc) func() (stack.Result, error) {
	ended := sync.OnceValues(func() (stack.Result, error) { return g.TryUp(program) })
	go func() { _, _ = ended() }() // The caller gets both.
	return ended
}

func (g *gateway) requireAsWritten(answer string) {
	g.t.Helper()
	require.Equal(g.t, g.written, g.rules())
	// Traefik reloads at most every 2 s, so it may still know a pod that is draining.
	kube.Eventually(g.t, "every request gets the answer "+answer, func() bool { return g.count(100, "tester")[answer] == 100 })
	kube.Eventually(g.t, "the canary and its Service are gone", func() bool {
		return !kube.Exists(g.t, g.Namespace, "deployments", "web-canary") && len(kube.List[corev1.Service](g.t, g.Namespace, "services")) == 1
	})
}

func TestATesterThenFivePercentThenEveryoneReachTheCanary(t *testing.T) {
	t.Parallel()
	g := behindGateway(t, 8001, routed{TwoRoutes: true, Steps: []step{{Percent: 5}}})
	defer g.watch()()
	ended := g.upMeanwhile(g.release("new",
		step{Header: "X-Canary: tester", Approve: true}, step{Percent: 5, Approve: true}, step{Percent: 100, Approve: true}).program())

	kube.Eventually(t, "the first step waits", g.waitsAt(1))
	assert.Equal(t, map[string]int{"new": 100}, g.count(100, "tester"))
	assert.Equal(t, map[string]int{"old": 100}, g.count(100, "someone"))
	assert.Equal(t, []string{"new", "old"}, []string{g.getPath(otherRoute, "tester"), g.getPath(otherRoute, "")})
	assert.Zero(t, g.last("new"), "a user reached the canary")
	require.NoError(t, g.client.Promote(t.Context(), g.workload))

	kube.Eventually(t, "the second step waits", g.waitsAt(2))
	answers := g.count(10_000, "")
	t.Log("at 5 percent, 10,000 requests got", answers)
	assert.InDelta(t, 500, answers["new"], 100)
	assert.Equal(t, 10_000, answers["new"]+answers["old"])
	assert.Equal(t, map[string]int{"new": 100}, g.count(100, "tester"))
	assert.Empty(t, kube.List[corev1.Pod](t, g.Namespace, "pods", "app=web,servicedeploy/canary"), "the Service leads to the canary")
	require.NoError(t, g.client.Promote(t.Context(), g.workload))

	kube.Eventually(t, "the third step waits", g.waitsAt(3))
	switched := time.Now()
	assert.Equal(t, "new", g.getPath(otherRoute, ""))
	assert.Len(t, kube.List[corev1.Pod](t, g.Namespace, "pods", "servicedeploy/canary"), 2)
	require.NoError(t, g.client.Promote(t.Context(), g.workload))

	result, err := ended()
	require.NoError(t, err)
	assert.True(t, g.last("old").Before(switched), "a user met the old release again during the rollout")
	for _, text := range []string{
		"then 5% and the header X-Canary, until it is approved", "The canary gets 5% of the requests through the HTTPRoute web and web-more",
		"servicedeploy promote deployment/web -n " + g.Namespace, "servicedeploy abort deployment/web -n " + g.Namespace,
	} {
		assert.Contains(t, result.Text, text)
	}
	g.requireAsWritten("new")
	g.RequireSettled()
	require.ErrorContains(t, g.client.Promote(t.Context(), g.workload), "no release of deployment/web is under way")
}

func TestAFailedCheckOrAnAbortMovesTheRequestsBack(t *testing.T) {
	t.Parallel()
	g := behindGateway(t, 8002, routed{Selector: map[string]string{"app.kubernetes.io/name": "shop", "tier": "front"}})
	defer g.watch()()
	var broken atomic.Bool
	var failed atomic.Pointer[time.Time]
	fault := check.Func("fault", func(context.Context, check.Candidate) error {
		if !broken.Load() {
			return nil
		}
		failed.CompareAndSwap(nil, new(time.Now()))
		return errors.New("it shows at last")
	})
	ended := g.upMeanwhile(g.release("new", step{Percent: 100, Approve: true}).program(fault))
	kube.Eventually(t, "the step waits", g.waitsAt(1))
	assert.Equal(t, map[string]int{"new": 100}, g.count(100, ""))
	assert.Empty(t, kube.List[corev1.Pod](t, g.Namespace, "pods", "tier=front,servicedeploy/canary"), "the Service leads to the canary")
	broken.Store(true)
	result, err := ended()
	require.Error(t, err)
	require.Contains(t, result.Text, "it shows at last")
	late := g.last("new").Sub(*failed.Load())
	t.Log("the canary's last request came after the failed check by", late)
	assert.Less(t, late, 2*time.Second)
	g.requireAsWritten("old")
	g.Up(g.release("old").program())
	g.RequireSettled()

	ended = g.upMeanwhile(g.release("new", step{Percent: 50, Approve: true}).program())
	kube.Eventually(t, "the step waits", g.waitsAt(1))
	require.NoError(t, g.client.Abort(t.Context(), g.workload))
	g.requireAsWritten("old")
	result, err = ended()
	require.Error(t, err)
	assert.Contains(t, result.Text, "aborted with `servicedeploy abort`")

	// The soak makes the rollout last, while the canary has all requests.
	switched := g.release("new", step{Percent: 100})
	switched.Soak = 4 * time.Second
	ended = g.upMeanwhile(switched.program())
	kube.Eventually(t, "the Deployment rolls out", g.isIn("rolling out"))
	require.NotEqual(t, g.written, g.rules())
	require.NoError(t, g.client.Abort(t.Context(), g.workload))
	result, err = ended()
	require.Error(t, err)
	assert.NotContains(t, result.Text, "goes on rolling out")
	g.requireAsWritten("old")
}

func TestTheRouteIsTheProgramsAfterAKillOrCtrlC(t *testing.T) {
	t.Parallel()
	g := behindGateway(t, 8003, routed{}, stack.InOwnProcess())
	defer g.watch()()
	holding := g.release("new", step{Percent: 50, Approve: true})

	// Pulumi has nothing to write for the first program, which knows of no canary.
	g.SetInput(holding)
	g.KillWhen(g.waitsAt(1))
	require.NotEqual(t, g.written, g.rules())
	g.SetInput(g.release("old"))
	g.Up(nil)
	g.requireAsWritten("old")
	g.RequireSettled()

	g.SetInput(holding)
	g.InterruptWhen(func() bool { return g.rules() != g.written })
	require.Equal(t, g.written, g.rules())
	g.SetInput(g.release("old"))
	g.Up(nil)
	g.requireAsWritten("old")
	g.RequireSettled()
}

func TestAnAbortARollbackOrTheNextCanaryRemovesThatOfAKilledUpdate(t *testing.T) {
	t.Parallel()
	g := behindGateway(t, 8004, routed{}, stack.InOwnProcess())
	defer g.watch()()
	g.SetInput(g.release("new", step{Percent: 50, Approve: true}))
	g.KillWhen(g.waitsAt(1))
	require.NoError(t, g.client.Abort(t.Context(), g.workload))
	g.requireAsWritten("old")

	g.KillWhen(g.waitsAt(1))
	require.NotEqual(t, g.written, g.rules())
	g.Refresh() // The state now has the weights.
	g.SetInput(g.release("new", step{Percent: 50, Hold: time.Second}))
	g.Up(nil)
	g.requireAsWritten("new")
	g.RequireSettled()

	g.SetInput(g.release("old", step{Percent: 50, Approve: true}))
	g.KillWhen(g.waitsAt(1))
	kube.Eventually(t, "the killed update no longer counts, and the rollback passes", func() bool {
		_, err := g.client.Rollback(t.Context(), g.workload, releases.Options{})
		return err == nil
	})
	g.requireAsWritten("old")
}
