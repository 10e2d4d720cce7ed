package traffic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

const (
	member    = `labels: {member.servicedeploy/api: "true"}`
	plainRule = `{matches: [{path: {type: PathPrefix, value: /}}], backendRefs: [{group: "", kind: Service, name: api, port: 80, weight: 1}]}`
	toEdge    = `parentRefs: [{name: edge}]`
	plainSpec = `spec: {` + toEdge + `, rules: [` + plainRule + `]}`
	accepted  = `status: {parents: [{parentRef: {name: edge}, conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}]}`
)

func TestACanaryHasThePodsForItsWeight(t *testing.T) {
	for serving := 1; serving <= 150; serving++ {
		for percent := 1; percent <= 100; percent++ {
			pods := podsFor(serving, percent)
			require.GreaterOrEqual(t, shareFor(serving, pods), percent)
			require.Less(t, 100*(pods-1), serving*percent, "fewer would do")
		}
	}
	assert.Zero(t, shareFor(2, 0))
}

func TestASplitOfTheRules(t *testing.T) {
	rules := new(parse[route](t, "{spec: {rules: ["+plainRule+"]}}")).rules()
	show := func(percent int, header string) (lines []string) {
		for _, each := range split(rules, map[string]string{"api": "twin"}, percent, header) {
			lines = append(lines, fmt.Sprint(each.Matches[0].Headers, each.Backends))
		}
		return lines
	}
	assert.Equal(t, []string{"[] [{ Service api 80 1}]", "[map[name:X type:Exact value:y]] [{ Service twin 80 1}]"}, show(0, "X: y"))
	assert.Equal(t, []string{"[] [{ Service api 80 95} { Service twin 80 5}]"}, show(5, ""))
	assert.Equal(t, []string{"[] [{ Service twin 80 100}]"}, show(100, ""))
}

func TestEachParentMustJudgeTheLatestRoute(t *testing.T) {
	condition := func(kind, status string, generation int) string {
		return fmt.Sprintf("{type: %s, status: %q, observedGeneration: %d},", kind, status, generation)
	}
	of := func(ref string) func(string) string {
		return func(conditions string) string { return "{parentRef: " + ref + ", conditions: [" + conditions + "]}," }
	}
	edge, inner, former := of("{name: edge, namespace: default}"), of("{name: inner}"), of("{name: edge, namespace: other}")
	stale, fresh, refused := condition("Accepted", "True", 1), condition("Accepted", "True", 2), condition("Accepted", "False", 2)
	for name, row := range map[string]struct {
		before, now   string
		pending, void bool
	}{
		"accepted":                {edge(stale), edge(fresh), false, false},
		"no status":               {edge(stale), "", true, false},
		"not seen yet":            {edge(stale), edge(stale), true, false},
		"not decided yet":         {edge(stale), edge(condition("Accepted", "Unknown", 2)), true, false},
		"a controller is gone":    {edge(stale), edge(stale) + edge(fresh), false, false},
		"no generation":           {edge(stale), edge(condition("Accepted", "True", 0)), false, false},
		"refused":                 {edge(stale), edge(refused), false, true},
		"a backend is refused":    {edge(stale), edge(fresh + condition("ResolvedRefs", "False", 2)), false, true},
		"only by a former parent": {edge(stale), edge(stale) + former(condition("Accepted", "True", 0)), true, false},
		"the second parent lags":  {edge(stale) + inner(stale), edge(fresh) + inner(stale), true, false},
		"the second refuses":      {edge(stale) + inner(stale), edge(fresh) + inner(refused), false, true},
		"the second never had it": {edge(stale) + inner(refused), edge(fresh) + inner(refused), false, false},
	} {
		sessiontest.With(t, name, func(t *testing.T, r *sessiontest.Rig) {
			const text = "{metadata: {name: api, namespace: default, generation: 2}, spec: {parentRefs: [{name: edge}, {name: inner}]}, " +
				"status: {parents: [%s]}}"
			r.Store("httproutes", fmt.Sprintf(text, row.now))
			found, err := Routes{Session: r.Session}.look(t.Context(), []route{parse[route](t, fmt.Sprintf(text, row.before))})
			require.NoError(t, err)
			assert.Equal(t, []bool{row.pending, row.void}, []bool{found.pending != "", found.void != nil})
		})
	}
}

func TestAStepEndsWhenItsWeightsAreNotInForce(t *testing.T) {
	for want, meanwhile := range map[string]func(*sessiontest.Rig){
		"was not accepted within 2m0s": func(*sessiontest.Rig) {},
		"has changed": func(r *sessiontest.Rig) {
			r.Store("httproutes", "{metadata: {name: api, generation: 3}, "+plainSpec+", "+strings.Replace(accepted, "1", "3", 1)+"}")
		},
		"or deleted": func(r *sessiontest.Rig) { r.Remove("httproutes", r.Store("httproutes", "{metadata: {name: api}}")) },
	} {
		sessiontest.With(t, want, func(t *testing.T, r *sessiontest.Rig) {
			c := &Canary{Live: routedAPI(t, r)}
			r.Store("httproutes", "{metadata: {name: api, generation: 1, "+member+"}, "+plainSpec+", "+accepted+"}")
			r.Store("endpointslices", "{metadata: {name: a, labels: {kubernetes.io/service-name: twin}}, endpoints: [{}]}")
			c.Session = r.Session
			c.weights, _, _ = findWeights(t.Context(), r.Session, c.Live, nil)
			c.weights.twins = map[string]string{"api": "twin"}
			time.AfterFunc(time.Second, func() { meanwhile(r) })
			err := c.weigh(t.Context(), safety.Step{Percent: 5}, 1)
			require.ErrorContains(t, err, want)
			assert.True(t, cluster.IsInfrastructure(err))
		})
	}
}

func routedAPI(t *testing.T, r *sessiontest.Rig) *workload.Workload {
	live, err := workload.From(r.Store("deployments", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, `+member+`},
		spec: {replicas: 2, selector: {matchLabels: {app: api}}, template: {metadata: {labels: {app: api}}}}}`).Object)
	require.NoError(t, err)
	r.Store("services", "{metadata: {name: api}, spec: {selector: {app: api}}}")
	return live
}

func TestAPreviewSaysWhatWillBeReached(t *testing.T) {
	const byPods = "with 1 of 3 pods, which is 33% (the step asks for 5%), for 0s. It cannot use a route, because "
	const filtered = "spec: {" + toEdge + ", rules: [{filters: [], backendRefs: [{name: api}]}]}, " + accepted
	for name, row := range map[string]struct{ route, policy, header, want string }{
		"a route":           {plainSpec + ", " + accepted, "{}", "", "5%, for 0s. Those are shares of the requests through"},
		"one not accepted":  {plainSpec, "{}", "", byPods + "no gateway"},
		"one with a filter": {filtered, "{}", "", byPods + "the HTTPRoute api has a rule"},
		"a policy by app":   {plainSpec + ", " + accepted, "{matchLabels: {app: api}}", "", byPods + "the NetworkPolicy"},
		"a header in vain":  {plainSpec, "{}", "X: y", "This release will stop before its canary, because a step with a Header"},
	} {
		sessiontest.With(t, name, func(t *testing.T, r *sessiontest.Rig) {
			live := routedAPI(t, r)
			r.Store("httproutes", "{metadata: {name: api, "+member+"}, "+row.route+"}")
			r.Store("networkpolicies", "{metadata: {name: own}, spec: {podSelector: "+row.policy+"}}")
			asked := safety.Options{Routed: true, Steps: []safety.Step{{Percent: 5, Header: row.header}}}
			assert.Contains(t, Forecast(t.Context(), r.Session, live, live, asked), row.want)
		})
	}
}

func TestTheCanarysServiceStaysUntilTheGatewayHasLetGo(t *testing.T) {
	sessiontest.With(t, "a silent gateway", func(t *testing.T, r *sessiontest.Rig) {
		routes := Routes{r.Session, routedAPI(t, r)}
		r.Store("services", `{metadata: {name: twin, uid: a, labels: {member.servicedeploy/api: "true", servicedeploy/canary: a}}}`)
		r.Store("services", `{metadata: {name: other, uid: b, labels: {member.servicedeploy/web: "true", servicedeploy/canary: b}}}`)
		r.Store("httproutes", "{metadata: {name: api, generation: 2, "+member+"}, "+plainSpec+", "+accepted+"}")
		require.True(t, cluster.IsInfrastructure(routes.Restore(t.Context())))
		require.True(t, r.Load("services", "default", "twin", new(json.RawMessage)))

		r.Store("httproutes", "{metadata: {name: api, generation: 1, "+member+"}, "+plainSpec+", "+accepted+"}")
		forbidRoutes := func(w http.ResponseWriter, request *http.Request) bool {
			forbidden := strings.HasSuffix(request.URL.Path, "/httproutes")
			if forbidden {
				w.WriteHeader(http.StatusForbidden)
			}
			return forbidden
		}
		r.Intercept(forbidRoutes)
		require.ErrorContains(t, routes.Restore(t.Context()), "a route may still lead to it", "other credentials made the twin")

		r.Intercept(nil)
		require.NoError(t, routes.Restore(t.Context()))
		r.Intercept(forbidRoutes)
		require.NoError(t, routes.Restore(t.Context()), "there is no twin")
		assert.False(t, r.Load("services", "default", "twin", new(json.RawMessage)))
		assert.True(t, r.Load("services", "default", "other", new(json.RawMessage)))
	})
}
