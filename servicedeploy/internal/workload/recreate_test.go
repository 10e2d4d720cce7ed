package workload

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
)

func TestOnlyAPodThatHasStoppedIsClearedAway(t *testing.T) {
	sessiontest.With(t, "among others", func(t *testing.T, r *sessiontest.Rig) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go clearAway(ctx, r.Session, api())
		synctest.Wait()
		const deleted = `"1999-01-01T00:00:00Z"`
		for _, pod := range [][]any{
			{"draining", "api-1", deleted, "Running"}, {"evicted", "api-1", "null", "Failed"}, {"foreign", "web-1", deleted, "Succeeded"},
			{"stopped", "api-1", deleted, "Succeeded"},
		} {
			r.Store("pods", fmt.Sprintf(`{metadata: {name: %s, uid: %[1]s, labels: {pod-template-hash: "1"},
				ownerReferences: [{name: %s, controller: true}], deletionTimestamp: %s}, status: {phase: %s}}`, pod...))
			synctest.Wait()
		}
		require.Len(t, r.Writes(), 1)
		assert.Equal(t, "stopped", r.Writes()[0].Name)
		assert.Contains(t, r.Writes()[0].Body, `"gracePeriodSeconds":0`, "without that, deleting it again does nothing")
	})
}
