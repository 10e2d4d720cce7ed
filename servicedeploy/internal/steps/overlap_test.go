package steps

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
)

func TestNoOverlap(t *testing.T) {
	const (
		waiting = `{name: main, state: {waiting: {reason: ErrImagePull}}}`
		running = `{name: main, state: {running: {}}}`
		failed  = `{name: main, state: {terminated: {exitCode: 1}}}`
		proxy   = `{name: proxy, state: {running: {}}}`
	)
	for name, test := range map[string]struct {
		owner, conditions, containers, refusal string
		suspended                              bool
	}{
		"one that has not started is suspended":   {owner: "ours", containers: waiting, suspended: true},
		"so is one that only a proxy keeps alive": {owner: "ours", containers: failed + "," + proxy, suspended: true},
		"one that runs is waited for":             {owner: "ours", containers: running, refusal: "the earlier Job old is still running"},
		"one that has ended is left":              {owner: "ours", containers: failed, conditions: `{type: Failed, status: "True"}`},
		"so is another stack's":                   {owner: "theirs", containers: waiting},
	} {
		sessiontest.With(t, name, func(t *testing.T, r *sessiontest.Rig) {
			r.Store("jobs", fmt.Sprintf(`{metadata: {name: old, uid: j, labels: {member.servicedeploy/migrate: "true"},
				annotations: {servicedeploy/owner: %s}},
				spec: {selector: {matchLabels: {batch.kubernetes.io/controller-uid: j}}, template: {spec: {containers: [{name: main}]}}},
				status: {conditions: [%s]}}`, test.owner, test.conditions))
			r.Store("pods", fmt.Sprintf(`{metadata: {name: old-1, labels: {batch.kubernetes.io/controller-uid: j}, ownerReferences: [{uid: j,
				controller: true}]},
				spec: {restartPolicy: Never, containers: [{name: main}, {name: proxy}]}, status: {phase: Running, containerStatuses: [%s]}}`,
				test.containers))
			err := run(r, NoOverlap("migrate", time.Minute), Write{Sent: r.Tree(`{metadata: {annotations: {servicedeploy/owner: ours}}}`)})
			if test.refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.refusal)
			}
			assert.Equal(t, test.suspended, r.Field("jobs", "old", "spec.suspend") == true)
		})
	}
}
