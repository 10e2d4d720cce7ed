package steps

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

func TestMakeRoom(t *testing.T) {
	const (
		api     = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, %s}}`
		ours    = `labels: {app.kubernetes.io/managed-by: pulumi-servicedeploy, app.kubernetes.io/name: api}`
		leaving = ours + `, deletionTimestamp: "2026-01-01T00:00:00Z"`
	)
	create := Create{Workload: true, Patience: time.Minute}
	sent := func(r *sessiontest.Rig) Write { return Write{Sent: r.Tree(fmt.Sprintf(api, ours))} }
	sessiontest.With(t, "it waits until a predecessor is gone", func(t *testing.T, r *sessiontest.Rig) {
		old := r.Store("deployments", fmt.Sprintf(api, leaving))
		require.ErrorContains(t, run(r, create.MakeRoom, sent(r)), "still being deleted")
		time.AfterFunc(10*time.Second, func() { r.Remove("deployments", old) })
		require.NoError(t, run(r, create.MakeRoom, sent(r)))
		assert.False(t, r.Load("deployments", "default", "api", new(session.Tree)))
	})
	sessiontest.With(t, "it refuses to take over an object of the library's", func(t *testing.T, r *sessiontest.Rig) {
		r.Store("deployments", fmt.Sprintf(api, ours))
		require.ErrorContains(t, run(r, create.MakeRoom, sent(r)), "jq --arg ns default --arg name 'api'")
		require.NoError(t, run(r, Create{Workload: true, MayExist: true, Patience: time.Minute}.MakeRoom, sent(r)))
	})
	sessiontest.With(t, "anyone else's is up to the provider", func(t *testing.T, r *sessiontest.Rig) {
		r.Store("deployments", fmt.Sprintf(api, ""))
		require.NoError(t, run(r, create.MakeRoom, sent(r)))
	})
	sessiontest.With(t, "a request that fails only warns", func(t *testing.T, r *sessiontest.Rig) {
		r.Intercept(clustertest.Refuse(http.StatusForbidden, "/api"))
		require.NoError(t, run(r, create.MakeRoom, sent(r)))
		assert.Contains(t, r.Lines[0], "Could not look for an earlier Deployment")
	})
}

func TestGiveFields(t *testing.T) {
	const created = `{apiVersion: v1, kind: Service, __fieldManager: %s, metadata: {name: api, uid: a,
		managedFields: [{manager: pulumi-kubernetes, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {}}}]}}`
	for manager, operation := range map[string]string{"pulumi-kubernetes-1a2b": "Apply", "pulumi-kubernetes": "Update"} {
		sessiontest.With(t, manager, func(t *testing.T, r *sessiontest.Rig) {
			object := r.Store("services", fmt.Sprintf(created, manager))
			require.NoError(t, run(r, GiveFields, Write{Stored: object.Object}))
			entry := r.Field("services", "api", "metadata.managedFields").([]any)[0]
			assert.Subset(t, entry, session.Tree{"manager": manager, "operation": operation})
		})
	}
}
