package steps

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

func TestVolumes(t *testing.T) {
	// deployment mounts a claim at /data.
	deployment := func(name, owner, claim string, replicas int) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: default,
			labels: {app.kubernetes.io/managed-by: pulumi-servicedeploy}, annotations: {servicedeploy/owner: %s}},
			spec: {replicas: %d, strategy: {type: Recreate}, template: {spec: {
			containers: [{volumeMounts: [{name: data, mountPath: /data}]}], volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}]}}}}`,
			name, owner, replicas, claim)
	}
	volumes := func(own map[string]string, declared ...string) Volumes {
		return Volumes{
			Stack: workload.Stack{Prefix: "shop/prod/", Declares: func(owner string) bool { return slices.Contains(declared, owner) }},
			Own:   own, Earlier: func() []stored.Claim { return nil }, Declared: func(stored.Claim) bool { return false },
		}
	}
	sessiontest.With(t, "a new claim beside the data of a service that goes", func(t *testing.T, r *sessiontest.Rig) {
		r.Store("deployments", deployment("db", "shop/prod/db", "db-data", 1))
		r.Store("deployments", deployment("other", "shop/staging/other", "other-data", 1))
		write := Write{Sent: r.Tree(deployment("store", "shop/prod/store", "store-data", 1))}
		require.ErrorContains(t, run(r, volumes(map[string]string{"store-data": ""}).Step, write), `Replaces: "db-data"`)
		require.NoError(t, run(r, volumes(map[string]string{"store-data": "db-data"}).Step, write))
		require.NoError(t, run(r, volumes(map[string]string{"store-data": ""}, "shop/prod/db").Step, write), "the program still has it")
	})
	sessiontest.With(t, "an existing claim is read", func(t *testing.T, r *sessiontest.Rig) {
		r.Store("persistentvolumeclaims", `{metadata: {name: one}, spec: {accessModes: [ReadWriteOnce]}}`)
		r.Store("persistentvolumeclaims", `{metadata: {name: many}, spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}}`)
		write := func(claim string, replicas int) error {
			return run(r, volumes(nil).Step, Write{Sent: r.Tree(deployment("db", "shop/prod/db", claim, replicas))})
		}
		require.ErrorContains(t, write("one", 2), "has a single writer")
		require.NoError(t, errors.Join(write("one", 1), write("many", 2), write("yet-to-come", 2)))
	})
}
