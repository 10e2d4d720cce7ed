//go:build e2e

package service_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// withData deploys the service "db" with a DeleteWithService volume, and writes to it.
func withData(t *testing.T, s *stack.Stack, others ...*builder) servicedeploy.Storage {
	t.Helper()
	storage := provision(t, s)
	storage.DeleteWithService = true
	s.Up(deploying(append(others, web(s, "db", "").WithStorage(storage))...))
	kube.Put(t, s.Namespace, "db", "/file?path=/data/log", "kept")
	return storage
}

func requireData(t *testing.T, s *stack.Stack, service string) {
	t.Helper()
	require.Nil(t, kube.Get[corev1.PersistentVolumeClaim](t, s.Namespace, "persistentvolumeclaims", "db-data").DeletionTimestamp)
	require.Equal(t, "kept", answer(t, s, service, "/file?path=/data/log"))
}

var existingClaim = servicedeploy.Storage{ExistingClaim: pulumi.String("db-data"), MountPath: "/data"}

func TestAMountedClaimIsNeverDeleted(t *testing.T) {
	t.Parallel()
	t.Run("by its own service", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t)
		storage := withData(t, s)
		require.Contains(t, s.Preview(deploying(web(s, "db", ""))).Text, "db-data is DELETED with its data")
		require.Regexp(t, `VolumeData: \(delete\)`, s.Preview(deploying()).Text)
		renamed := s.Fail(deploying(web(s, "store", "").WithLogicalName("db").WithStorage(storage)))
		require.Contains(t, renamed.Text, `Storage{ExistingClaim: pulumi.String("db-data"), MountPath: "/data"}`)

		s.Up(deploying(web(s, "db", "").WithStorage(existingClaim)))
		requireData(t, s, "db")
		s.Up(deploying(web(s, "store", "").WithLogicalName("db").WithStorage(existingClaim)))
		requireData(t, s, "store")
	})
	t.Run("by a service that does not change", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t)
		backup := web(s, "backup", "").WithStorage(existingClaim)
		withData(t, s, backup)
		require.NotEmpty(t, kube.Get[corev1.PersistentVolumeClaim](t, s.Namespace, "persistentvolumeclaims", "db-data").OwnerReferences,
			"sharing a claim ended its DeleteWithService")
		s.Up(deploying(backup))
		requireData(t, s, "backup")
	})
}

func TestAClaimThatNeverBoundCanBeCorrected(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	right := provision(t, s)
	wrong := right
	wrong.Class = "mistyped"
	s.Fail(deploying(web(s, "db", "").WithStorage(wrong).WithTimeout(2 * time.Second)))
	corrected, command := deploying(web(s, "db", "").WithStorage(right)), "kubectl -n "+s.Namespace+" delete pvc db-data"
	require.Contains(t, s.Fail(corrected).Text, command)
	s.Destroy()
	require.Contains(t, s.Fail(corrected).Text, command)
	kube.Kubectl(t, "-n", s.Namespace, "delete", "pvc", "db-data")
	s.Up(corrected, optup.Refresh())

	failed := s.Fail(deploying(web(s, "db", "").WithStorage(wrong)))
	require.Contains(t, failed.Text, "holds data and cannot change its storage class")
	require.NotContains(t, failed.Text, command)
}

func TestRevertingAFailedMoveDeletesNothing(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.NoImitation())
	storage := withData(t, s)
	uid, elsewhere := deployment(t, s, "db").UID, kube.Namespace(t)
	moved := storage
	moved.Replaces = "db-data"
	s.Fail(deploying(web(s, "db", "").WithStorage(moved).InNamespace(pulumi.String(elsewhere)).WithTimeout(2 * time.Second)))

	reverted := deploying(web(s, "db", "").WithStorage(storage))
	wayOut := regexp.MustCompile(`pulumi stack export \| .* \| pulumi stack import`).FindString(s.Fail(reverted).Text)
	require.NotEmpty(t, wayOut)
	requireData(t, s, "db")

	shell := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", wayOut)
	shell.Dir, shell.Env = s.Auto.Workspace().WorkDir(), append(os.Environ(), "PULUMI_STACK=test")
	for key, value := range s.Auto.Workspace().GetEnvVars() {
		shell.Env = append(shell.Env, key+"="+value)
	}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)

	s.Up(reverted)
	requireData(t, s, "db")
	require.Equal(t, uid, deployment(t, s, "db").UID)
	kube.Eventually(t, "nothing is left of the move", func() bool {
		return kube.Kubectl(t, "-n", elsewhere, "get", "deployments,services,pvc", "-o", "name") == ""
	})
	s.RequireSettled()
}
