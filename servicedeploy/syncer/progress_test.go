package syncer

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	_ "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit" // It seeds the property tests.
)

func TestProgressNeverLosesAnItemNorTurnsTrueWithoutASuccess(t *testing.T) {
	specs := rapid.SampledFrom([]Spec{
		{Enabled: true}, {Enabled: true, Period: time.Hour}, {Enabled: true, Period: time.Hour, Policy: Apply},
		{Enabled: true, Schedule: "*/10 * * * *"}, {Enabled: true, Schedule: "@daily", TimeZone: "Europe/Berlin"},
	})
	results := rapid.SampledFrom([]error{nil, nil, errors.New("broken"), ErrOutOfSync, ErrPostponed, errInterrupted})
	rapid.Check(t, func(t *rapid.T) {
		var (
			p                  progress
			opts               = Options{SkipMissed: rapid.Bool().Draw(t, "skip"), IgnoreChanges: rapid.Bool().Draw(t, "ignore")}
			spec               = specs.Draw(t, "spec")
			now                = time.Date(2026, time.March, 28, 0, 0, 0, 0, time.UTC)
			generation, synced int64
			lastSuccess        time.Time
		)
		t.Repeat(map[string]func(*rapid.T){
			"wait":    func(t *rapid.T) { now = now.Add(time.Duration(rapid.IntRange(1, 1e5).Draw(t, "s")) * time.Second) },
			"edit":    func(*rapid.T) { generation++ },
			"respec":  func(t *rapid.T) { spec = specs.Draw(t, "spec") },
			"restart": func(*rapid.T) { p = progress{status: p.status} },
			"disable": func(*rapid.T) { p.stop(ReasonDisabled, "off", generation, now) },
			"visit": func(t *rapid.T) {
				timing, err := newTiming(spec)
				require.NoError(t, err)
				p.plan(timing, generation, opts, now)
				planned := p.status
				p.plan(timing, generation, opts, now)
				require.Equal(t, planned, p.status, "a second visit changes nothing")

				if p.status.Lapsed(now) {
					p.start(generation, now)
					require.False(t, p.status.Synchronized())
					result := results.Draw(t, "result")
					p.finish(result, now)
					require.Equal(t, result == nil, p.status.Synchronized())
					require.Equal(t, errors.Is(result, errInterrupted), p.status.Lapsed(now))
					if result == nil {
						synced, lastSuccess = generation, now
					}
				}
				require.False(t, p.status.NextSync.IsZero())
				require.False(t, p.status.NextSync.After(timing.after(now)))
			},
			"": func(t *rapid.T) {
				require.Equal(t, lastSuccess, p.status.LastSuccess)
				if p.status.Synchronized() {
					require.Equal(t, synced, p.status.ObservedGeneration)
				}
			},
		})
	})
}

func TestDeploymentIsProvisioningOnlyWhileItRolls(t *testing.T) {
	for status, want := range map[string]bool{
		`{}`: true,
		`{"observedGeneration":1,"conditions":[{"type":"Progressing","status":"True","reason":"ReplicaSetUpdated"}]}`:         true,
		`{"observedGeneration":1,"conditions":[{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}`:    false,
		`{"observedGeneration":1,"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded"}]}`: false,
	} {
		var obj unstructured.Unstructured
		require.NoError(t, obj.UnmarshalJSON([]byte(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"generation":1},
			"status":`+status+`}`)))
		require.Equal(t, want, provisioning(&obj) != "", status)
	}
}
