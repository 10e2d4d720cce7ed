package rollout

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

var widgetReady = Condition{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "shop", Name: "w", Type: "Ready"}

func withWidgets(t *testing.T, test func(*testing.T, *server)) {
	t.Helper()
	withServer(t, func(t *testing.T, s *server) {
		s.SetKinds(
			metav1.APIResource{Name: "widgets/status", Kind: "Widget", Namespaced: true},
			metav1.APIResource{Name: "widgets", Kind: "Widget", Namespaced: true},
			metav1.APIResource{Name: "nodes", Kind: "Node"})
		test(t, s)
	})
}

func widget(t *testing.T, generation int64, status string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	text := `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, uid: w}, status: {` + status + `}}`
	require.NoError(t, yaml.Unmarshal([]byte(text), object))
	object.SetGeneration(generation)
	return object
}

func TestConditions(t *testing.T) {
	const ready = `conditions: [{type: Ready, status: "True"}]`
	synchronized := func(c *Condition) { c.Type = "SYNCHRONIZED" }
	synchronizedUntil := func(next time.Time) string {
		return `conditions: [{type: SYNCHRONIZED, status: "True", nextSyncTime: "` + next.Format(time.RFC3339) + `"}]`
	}
	for name, c := range map[string]struct {
		generation int64
		status     string
		change     func(*Condition)
		reason     Reason
		says       string
	}{
		"current by the condition": {
			generation: 2, status: `observedGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 2}]`,
		},
		"current by the status": {generation: 2, status: `observedGeneration: 2, ` + ready},
		"never changed":         {generation: 1, status: ready},
		"keeps no generation":   {status: ready},
		"stale by the condition": {
			generation: 2, status: `observedGeneration: 2, conditions: [{type: Ready, status: "True", observedGeneration: 1}]`,
			reason: ReasonTimeout, says: "Ready is True for generation 1, waiting for generation 2",
		},
		"stale by the status": {generation: 2, status: `observedGeneration: 1, ` + ready, reason: ReasonTimeout, says: "for generation 1"},
		"unknown generation":  {generation: 2, status: ready, reason: ReasonUnknownGeneration, says: "TrustUnknownGeneration"},
		"trusted":             {generation: 2, status: ready, change: func(c *Condition) { c.TrustUnknownGeneration = true }},
		"false": {
			status: `conditions: [{type: Ready, status: "False", reason: Denied, message: "key hunter2\e[0m\nrefused"}]`,
			reason: ReasonTimeout, says: "state: Ready is False: Denied: key [secret] refused",
		},
		"false is wanted": {
			status: `conditions: [{type: Ready, status: "False"}]`, change: func(c *Condition) { c.Status = metav1.ConditionFalse },
		},
		"a sync that is on time": {status: synchronizedUntil(epoch), change: synchronized},
		"a sync loop that has died": {
			status: synchronizedUntil(epoch.Add(-time.Hour)), change: synchronized,
			reason: ReasonTimeout, says: "SYNCHRONIZED is Unknown: Overdue: the next sync was due at 2026-01-01T11:00:00Z",
		},
		"misspelled": {
			status: ready, change: func(c *Condition) { c.Type = "ready" },
			reason: ReasonTimeout, says: "no ready condition yet, only Ready",
		},
		"older object": {
			generation: 1, status: ready, change: func(c *Condition) { c.Generation = 2 }, reason: ReasonTimeout, says: "generation 2",
		},
		"another object": {status: ready, change: func(c *Condition) { c.UID = "other" }, reason: ReasonNotFound, says: "recreated"},
		"unknown kind": {
			change: func(c *Condition) { c.Kind = "Gadget" }, reason: ReasonAPIError, says: "no kind Gadget in example.com/v1",
		},
		"no namespace": {change: func(c *Condition) { c.Namespace = "" }, reason: ReasonAPIError, says: "set Condition.Namespace"},
		"cluster-scoped": {
			change: func(c *Condition) { c.Kind = "Node" }, reason: ReasonAPIError, says: "leave Condition.Namespace empty",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withWidgets(t, func(t *testing.T, s *server) {
				s.Put("widgets", widget(t, c.generation, c.status))
				condition := widgetReady
				if c.change != nil {
					c.change(&condition)
				}
				err := WaitForCondition(t.Context(), s.Config(), condition, Options{Mask: []string{"hunter2"}})
				if c.reason == "" {
					require.NoError(t, err)
					return
				}
				assert.Contains(t, requireReason(t, err, c.reason).Error(), c.says)
			})
		})
	}
}

// A kind is served a moment after its definition is Established, and by each API server in its own time.
func TestAKindThatIsNewHasTheGrace(t *testing.T) {
	const grace = 20 * time.Second
	for name, c := range map[string]struct {
		fault clustertest.Interceptor
		says  string
	}{
		"the group is unknown": {clustertest.Refuse(http.StatusNotFound, "/example.com/v1"), "no kind Widget"},
		"the group lacks the kind": {func(w http.ResponseWriter, r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, "/v1") && json.NewEncoder(w).Encode(metav1.APIResourceList{}) == nil
		}, "no kind Widget"},
		"it cannot be listed": {clustertest.Refuse(http.StatusNotFound, "/widgets"), "cannot list widgets"},
		"it cannot be watched": {func(w http.ResponseWriter, r *http.Request) bool {
			return isWatch(r) && clustertest.Refuse(http.StatusNotFound, "/widgets")(w, r)
		}, "cannot watch widgets"},
	} {
		t.Run(name, func(t *testing.T) {
			withWidgets(t, func(t *testing.T, s *server) {
				s.Intercept(c.fault)
				for option, want := range map[time.Duration]time.Duration{None: 0, grace: grace} {
					began := time.Now()
					err := WaitForCondition(t.Context(), s.Config(), widgetReady, Options{Grace: option})
					assert.ErrorContains(t, requireReason(t, err, ReasonAPIError), c.says)
					assert.WithinRange(t, time.Now(), began.Add(want), began.Add(want+want/4))
				}
				err := WaitForCondition(t.Context(), s.Config(), widgetReady, Options{Grace: grace, Timeout: grace / 2})
				assert.ErrorContains(t, requireReason(t, err, ReasonTimeout), c.says)

				served := time.AfterFunc(grace/2, func() {
					s.Intercept(nil)
					s.Put("widgets", widget(t, 1, `conditions: [{type: Ready, status: "True"}]`))
				})
				defer served.Stop()
				var progress []string
				require.NoError(t, WaitForCondition(t.Context(), s.Config(), widgetReady,
					Options{Grace: grace, OnProgress: func(line string) { progress = append(progress, line) }}))
				assert.Contains(t, strings.Join(progress, "\n"), c.says)
			})
		})
	}
}

func TestObjectAppearsAndIsDeleted(t *testing.T) {
	withWidgets(t, func(t *testing.T, s *server) {
		done := make(chan error)
		go func() { done <- WaitForCondition(t.Context(), s.Config(), widgetReady, Options{}) }()
		synctest.Wait()
		s.Put("widgets", widget(t, 1, ""))
		synctest.Wait()
		s.Remove("widgets", widget(t, 1, ""))
		_ = requireReason(t, <-done, ReasonNotFound)
	})
}

func TestBadCondition(t *testing.T) {
	err := new(Waiter).WaitForCondition(t.Context(),
		Condition{APIVersion: "../v1", Namespace: "a/b", Name: "..", Generation: -1, Status: "true"}, Options{})
	for _, field := range []string{"APIVersion", "Kind", "Namespace", "Name", "Generation", "Type", "Status"} {
		assert.ErrorContains(t, err, "set Condition."+field+" ")
	}
}
