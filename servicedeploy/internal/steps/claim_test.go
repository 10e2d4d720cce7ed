package steps

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

func TestCheckClaim(t *testing.T) {
	const (
		claim = `{kind: PersistentVolumeClaim, metadata: {name: db, %s}, spec: {accessModes: [ReadWriteOnce],
			resources: {requests: {storage: %s}}, %s}}`
		ourSpec = `managedFields: [{manager: pulumi-servicedeploy, fieldsV1: {"f:spec": {"f:storageClassName": {}}}}]`
		unbound = "kubectl -n default delete pvc db"
	)
	for name, test := range map[string]struct{ metadata, live, size, wanted, refusal string }{
		"another class":                  {"", "storageClassName: a", "1Gi", "storageClassName: b", unbound},
		"another class, with data":       {"", "storageClassName: a, volumeName: v", "1Gi", "storageClassName: b", "holds data"},
		"a class that the program drops": {ourSpec, "storageClassName: a", "1Gi", "", unbound},
		"the cluster's default class":    {"", "storageClassName: a", "1Gi", "", ""},
		"a first class":                  {"", "", "1Gi", "storageClassName: b", ""},
		"a size before it is bound":      {"", "", "2Gi", "", unbound},
		"a size after":                   {"", "volumeName: v", "2Gi", "", ""},
	} {
		sessiontest.With(t, name, func(t *testing.T, r *sessiontest.Rig) {
			r.Store("persistentvolumeclaims", fmt.Sprintf(claim, test.metadata, "1Gi", test.live))
			err := run(r, CheckClaim, Write{Sent: r.Tree(fmt.Sprintf(claim, "", test.size, test.wanted))})
			if test.refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.refusal)
			}
			assert.Empty(t, r.Writes())
		})
	}
}

func TestKeepClaim(t *testing.T) {
	claim := stored.Claim{Namespace: "default", Name: "db", DeleteWithService: true}
	sessiontest.With(t, "it removes only the library's owner", func(t *testing.T, r *sessiontest.Rig) {
		r.Store("persistentvolumeclaims", `{metadata: {name: db, ownerReferences: [{kind: Database, name: db}, {kind: ConfigMap,
			name: db-claim-owner}]}}`)
		require.NoError(t, KeepClaim(t.Context(), r.Session, claim))
		assert.Equal(t, []any{session.Tree{"kind": "Database", "name": "db"}},
			r.Field("persistentvolumeclaims", "db", "metadata.ownerReferences"))
	})
	sessiontest.With(t, "a claim that would be deleted stops the update", func(t *testing.T, r *sessiontest.Rig) {
		r.Intercept(clustertest.Refuse(http.StatusForbidden, "/db"))
		require.ErrorContains(t, KeepClaim(t.Context(), r.Session, claim), "this update deletes nothing")
		require.ErrorContains(t, KeepClaim(t.Context(), session.Session{Unreachable: errors.New("no kubeconfig")}, claim), "no kubeconfig")
	})
}
