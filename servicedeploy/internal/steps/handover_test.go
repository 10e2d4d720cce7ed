package steps

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
)

func TestHandover(t *testing.T) {
	const (
		workload = `{apiVersion: apps/v1, kind: %s, metadata: {name: api, uid: a, annotations: {%s}}, spec: {replicas: %d}}`
		fixed    = `{spec: {replicas: 2}}`
		scaled   = `{metadata: {annotations: {servicedeploy/autoscaled: "true"}}}`
	)
	autoscaled, pinned := Handover{Service: "api", Autoscaled: true, Least: 2, Most: 4},
		Handover{Service: "api", Autoscaled: false, Least: 3, Most: 3}
	for name, test := range map[string]struct {
		handover                 Handover
		kind, before, annotation string
		live, count, most        int
	}{
		"turning it on keeps the count":   {autoscaled, "Deployment", fixed, "", 3, 3, 4},
		"within its bounds":               {autoscaled, "Deployment", fixed, "", 7, 4, 4},
		"waking restores the count":       {autoscaled, "Deployment", fixed, `servicedeploy/suspended-replicas: "3"`, 0, 3, 4},
		"a later update leaves both":      {autoscaled, "Deployment", scaled, "", 7, 7, 9},
		"turning it off pins":             {pinned, "Deployment", scaled, "", 7, 3, 3},
		"on any kind that has a count":    {pinned, "StatefulSet", scaled, "", 7, 3, 3},
		"a fixed count needs no handover": {pinned, "Deployment", fixed, "", 7, 7, 9},
	} {
		sessiontest.With(t, name, func(t *testing.T, r *sessiontest.Rig) {
			resource := strings.ToLower(test.kind) + "s"
			live := r.Store(resource, fmt.Sprintf(workload, test.kind, test.annotation, test.live))
			r.Store("horizontalpodautoscalers", fmt.Sprintf(`{metadata: {name: api, labels: {member.servicedeploy/api: "true"}},
				spec: {maxReplicas: 9, scaleTargetRef: {kind: %s, name: api}}}`, test.kind))
			steps, w := test.handover.Steps(), Write{SentBefore: r.Tree(test.before), Stored: live.Object, Preview: true}
			require.Equal(t, test.handover.Autoscaled, len(steps.BeforeWrite) > 0, "a pin must follow the write")
			step := slices.Concat(steps.BeforeWrite, steps.AfterWrite)[0]
			require.NoError(t, run(r, step, w))
			require.Empty(t, r.Requests())

			w.Preview = false
			require.NoError(t, run(r, step, w))
			assert.EqualValues(t, test.count, r.Field(resource, "api", "spec.replicas"))
			assert.EqualValues(t, test.most, r.Field("horizontalpodautoscalers", "api", "spec.maxReplicas"))
		})
	}
	sessiontest.With(t, "another object of that name", func(t *testing.T, r *sessiontest.Rig) {
		r.Store("deployments", `{metadata: {name: api, uid: other}}`)
		err := run(r, autoscaled.run, Write{SentBefore: r.Tree(fixed), Stored: r.Tree(fmt.Sprintf(workload, "Deployment", "", 1))})
		require.ErrorContains(t, err, "pulumi up --refresh")
		assert.Empty(t, r.Writes())
	})
}
