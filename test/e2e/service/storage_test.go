//go:build e2e

package service_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// provision makes one volume, of a class named after the namespace.
func provision(t *testing.T, s *stack.Stack) servicedeploy.Storage {
	t.Helper()
	kube.Volume(t, s.Namespace)
	return servicedeploy.Storage{Size: "1Gi", Class: s.Namespace, MountPath: "/data"}
}

func TestDataOutlivesKindChangesAndDestroy(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	storage := provision(t, s)
	db := func() *builder { return web(s, "db", "").WithStorage(storage) }
	claim := func() *corev1.PersistentVolumeClaim {
		return kube.Get[corev1.PersistentVolumeClaim](t, s.Namespace, "persistentvolumeclaims", "db-data")
	}

	s.Up(func(ctx *pulumi.Context) error {
		owner, err := db().Deploy(ctx)
		if err != nil {
			return err
		}
		return errorOf(web(s, "backup", "").OnSameNodeAs("db").
			WithStorage(servicedeploy.Storage{ExistingClaim: owner.ClaimNames["data"], MountPath: "/from"}).Deploy(ctx))
	})
	uid := claim().UID
	require.Equal(t, appsv1.RecreateDeploymentStrategyType, deployment(t, s, "db").Spec.Strategy.Type)
	kube.Put(t, s.Namespace, "db", "/file?path=/data/log", "service")
	require.Equal(t, "service", answer(t, s, "backup", "/file?path=/from/log"))
	s.RequireSettled()

	s.Up(asJob(db().WithCommand("sh", "-c", "printf ,job >>/data/log")))
	require.Empty(t, kube.List[appsv1.Deployment](t, s.Namespace, "deployments"))
	require.Empty(t, kube.List[corev1.Service](t, s.Namespace, "services"))

	s.Up(func(ctx *pulumi.Context) error {
		return errorOf(db().WithCommand("sh", "-c", "printf ,cron >>/data/log").
			DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "@yearly", TimeZone: "Europe/Berlin", KeepFailed: new(0)}))
	})
	require.Empty(t, kube.List[batchv1.Job](t, s.Namespace, "jobs"))
	s.RequireSettled()
	kube.Kubectl(t, "-n", s.Namespace, "create", "job", "--from=cronjob/db", "by-hand")
	kube.Kubectl(t, "-n", s.Namespace, "wait", "--for=condition=Complete", "--timeout=2m", "job/by-hand")

	s.Destroy()
	s.Up(deploying(db()))
	require.Equal(t, "service,job,cron", answer(t, s, "db", "/file?path=/data/log"))

	// Opting out and back in must not cost the data.
	storage.DeleteWithService = true
	s.Up(deploying(db()))
	storage.DeleteWithService = false
	s.Up(deploying(db()))
	s.Up(deploying())
	require.Equal(t, uid, claim().UID)
	require.Nil(t, claim().DeletionTimestamp)

	storage.DeleteWithService = true
	s.Up(deploying(db()))
	s.Destroy()
	kube.Eventually(t, "the claim is deleted", func() bool { return !kube.Exists(t, s.Namespace, "persistentvolumeclaims", "db-data") })
}

func TestCronJobFiresOnItsSchedule(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(func(ctx *pulumi.Context) error {
		return errorOf(web(s, "tick", "").WithCommand("true").DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "@every 5s"}))
	})
	kube.Eventually(t, "a run succeeds", func() bool {
		return kube.Get[batchv1.CronJob](t, s.Namespace, "cronjobs", "tick").Status.LastSuccessfulTime != nil
	})
}
