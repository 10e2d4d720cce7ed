//go:build e2e

package service_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func asJob(job *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(job.DeployAsJob(ctx)) }
}

func TestJobRunsOncePerChange(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	proxy := podbuilder.NewContainer("proxy", image).WithEnv("PORT", pulumi.String("5432")).WithPort("db", 5432).WithHealthCheck("/healthz")
	job := func() *builder {
		return servicedeploy.New("migrate", image).InNamespace(s.NS()).WithSidecar(proxy).WithCommand("/bin/app", "get", "http://127.0.0.1:5432/healthz")
	}
	var last string
	requireRun := func(ran bool, job *builder) {
		t.Helper()
		s.Up(asJob(job))
		live := onlyJob(t, s)
		require.EqualValues(t, 1, live.Status.Succeeded)
		require.Equal(t, ran, live.Name != last)
		last = live.Name
	}
	requireRun(true, job())
	s.RequireSettled()
	requireRun(false, job().Suspended(true))
	requireRun(false, job())
	requireRun(true, job().WithRerunTrigger(pulumi.String("again")))
	requireRun(true, job().WithRerunTrigger(pulumi.String("again")).WithRetries(2))

	failing := job().With(crash)
	require.Contains(t, s.Fail(asJob(failing)).Text, "cannot reach the database")
	require.Contains(t, s.Fail(asJob(failing)).Changes, "replace Job migrate", "a failed Job runs again")
	require.Len(t, kube.List[batchv1.Job](t, s.Namespace, "jobs"), 3)
	requireRun(true, job())
}

func TestVersionsOfAJobNeverRunTogether(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	require.Contains(t, s.Fail(asJob(servicedeploy.New("migrate", missingImage).InNamespace(s.NS()))).Text, "ImageNotFound")
	stuck := onlyJob(t, s).Name

	slow := servicedeploy.New("migrate", image).InNamespace(s.NS()).WithCommand("/bin/app", "exit", "0", "20s").WithTimeout(time.Second)
	require.Contains(t, s.Fail(asJob(slow)).Text, "Timeout")
	require.True(t, *kube.Get[batchv1.Job](t, s.Namespace, "jobs", stuck).Spec.Suspend, "it could have started once its image appeared")
	kube.Eventually(t, "the slow Job runs", func() bool {
		return kube.Kubectl(t, "-n", s.Namespace, "get", "pods", "-l", batchv1.JobNameLabel+"!="+stuck,
			"--field-selector=status.phase!=Pending", "-o", "name") != ""
	})

	// It fails, so that the earlier Jobs are still there to compare with.
	s.Fail(asJob(servicedeploy.New("migrate", image).InNamespace(s.NS()).With(crash)))
	var finished, next batchv1.Job
	for _, job := range kube.List[batchv1.Job](t, s.Namespace, "jobs") {
		if job.Status.Succeeded > 0 {
			finished = job
		} else if job.Name != stuck {
			next = job
		}
	}
	require.NotNil(t, finished.Status.CompletionTime)
	require.False(t, next.CreationTimestamp.Before(finished.Status.CompletionTime))
}
