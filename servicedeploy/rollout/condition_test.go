package rollout

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

var widgetReady = Condition{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "shop", Name: "w", Type: "Ready"}

func widget(t *testing.T, generation int64, status string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, uid: w}, status: {`+status+`}}`), object))
	object.SetGeneration(generation)
	return object
}

func TestConditions(t *testing.T) {
	const ready = `conditions: [{type: Ready, status: "True"}]`
	for name, c := range map[string]struct {
		generation int64
		status     string
		change     func(*Condition)
		reason     Reason
		says       string
	}{
		"current by the condition": {generation: 2, status: `observedGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 2}]`},
		"current by the status":    {generation: 2, status: `observedGeneration: 2, ` + ready},
		"never changed":            {generation: 1, status: ready},
		"keeps no generation":      {status: ready},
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
		"false is wanted": {status: `conditions: [{type: Ready, status: "False"}]`, change: func(c *Condition) { c.Status = metav1.ConditionFalse }},
		"misspelled":      {status: ready, change: func(c *Condition) { c.Type = "ready" }, reason: ReasonTimeout, says: "no ready condition yet, only Ready"},
		"older object":    {generation: 1, status: ready, change: func(c *Condition) { c.Generation = 2 }, reason: ReasonTimeout, says: "generation 2"},
		"another object":  {status: ready, change: func(c *Condition) { c.UID = "other" }, reason: ReasonNotFound, says: "recreated"},
		"unknown kind":    {change: func(c *Condition) { c.Kind = "Gadget" }, reason: ReasonAPIError, says: "no kind Gadget in example.com/v1"},
		"no namespace":    {change: func(c *Condition) { c.Namespace = "" }, reason: ReasonAPIError, says: "set Condition.Namespace"},
		"cluster-scoped":  {change: func(c *Condition) { c.Kind = "Node" }, reason: ReasonAPIError, says: "leave Condition.Namespace empty"},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server) {
				s.put("widgets", widget(t, c.generation, c.status))
				condition := widgetReady
				if c.change != nil {
					c.change(&condition)
				}
				err := WaitForCondition(t.Context(), s.config(), condition, Options{Mask: []string{"hunter2"}})
				if c.reason == "" {
					require.NoError(t, err)
					return
				}
				assert.Contains(t, requireReason(t, err, c.reason).Error(), c.says)
			})
		})
	}
}

func TestObjectAppearsAndIsDeleted(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		done := make(chan error)
		go func() { done <- WaitForCondition(t.Context(), s.config(), widgetReady, Options{}) }()
		synctest.Wait()
		s.put("widgets", widget(t, 1, ""))
		synctest.Wait()
		s.write("widgets", "DELETED", widget(t, 1, ""))
		_ = requireReason(t, <-done, ReasonNotFound)
	})
}

func TestBadCondition(t *testing.T) {
	err := new(Waiter).WaitForCondition(t.Context(), Condition{APIVersion: "../v1", Namespace: "a/b", Name: "..", Generation: -1, Status: "true"}, Options{})
	for _, field := range []string{"APIVersion", "Kind", "Namespace", "Name", "Generation", "Type", "Status"} {
		assert.ErrorContains(t, err, "set Condition."+field+" ")
	}
}
