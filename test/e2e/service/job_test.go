//go:build e2e

package service_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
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
		return servicedeploy.New("migrate", image).InNamespace(s.NS()).WithSidecar(proxy).
			WithCommand("/bin/app", "get", "http://127.0.0.1:5432/healthz")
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

func TestAFailedJobThatWasCollectedRunsAgain(t *testing.T) {
	t.Parallel()
	t.Run("gate", func(t *testing.T) { failAndCollect(t, servicedeploy.WaitByGate, "JobFailed") })
	t.Run("provider", func(t *testing.T) { failAndCollect(t, servicedeploy.WaitByProvider, "BackoffLimitExceeded") })
}

func failAndCollect(t *testing.T, wait servicedeploy.Wait, symptom string) {
	t.Parallel()
	s := stack.New(t)
	withTTL := pulumi.Transforms([]pulumi.ResourceTransform{func(_ context.Context,
		args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
		if args.Type == "kubernetes:batch/v1:Job" {
			args.Props["spec"] = args.Props["spec"].(pulumi.MapInput).ToMapOutput().ApplyT(func(spec map[string]any) map[string]any {
				spec["ttlSecondsAfterFinished"] = 10
				return spec
			})
		}
		return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
	}})
	// It fails until the Service that it calls exists.
	migrate := func(ctx *pulumi.Context) error {
		return errorOf(web(s, "migrate", "").WithCommand("/bin/app", "get", "http://db:3000/").WithWait(wait).DeployAsJob(ctx, withTTL))
	}
	collected := func() {
		kube.Eventually(t, "the Job is collected", func() bool { return len(kube.List[batchv1.Job](t, s.Namespace, "jobs")) == 0 })
	}
	require.Contains(t, s.Fail(migrate).Text, symptom)
	collected()
	failed, _ := s.UpWithPlan(nil)
	require.Contains(t, failed.Text, symptom)
	collected()

	database := stack.New(t)
	database.Up(deploying(web(s, "db", "")))
	answer(t, s, "db", "/")
	require.Contains(t, s.Up(nil).Changes, "replace Job migrate")
	collected()
	require.Empty(t, s.Up(nil).Changes, "a Job that passed must not run again")
}

func TestACompletedJobIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	job := func() *builder {
		return web(s, "migrate", "").WithCommand("true").WithEnv("PW", pulumi.ToSecret(pulumi.String("x")).(pulumi.StringOutput))
	}
	annotated := func(key string) *builder { return job().WithAnnotations(pulumi.StringMap{key: pulumi.String("yes")}) }
	requireLeft := func(job *builder) {
		t.Helper()
		require.NotContains(t, strings.Join(s.Up(asJob(job)).Changes, "\n"), " Job ")
	}
	s.Up(asJob(annotated("first").WithTTL(time.Hour)))
	requireLeft(annotated("first").WithWait(servicedeploy.WaitByProvider)) // A new Job would hide its output.

	kube.Kubectl(t, "-n", s.Namespace, "delete", "job", onlyJob(t, s).Name)
	requireLeft(annotated("second").Suspended(true))
	requireLeft(job())

	require.Contains(t, s.Up(asJob(annotated("third").WithRetries(1))).Changes, "replace Job migrate")
	require.Equal(t, "yes", onlyJob(t, s).Annotations["third"])
}

func TestAMutatedJobRunsOncePerChange(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.RewriteImages(t, s.Namespace, "localhost:5000/app:2")
	job := func(version string) pulumi.RunFunc { return asJob(web(s, "migrate", version).WithCommand("true")) }
	s.Up(job("v1"))
	first := onlyJob(t, s)
	require.Equal(t, "localhost:5000/app:2", first.Spec.Template.Spec.Containers[0].Image)
	require.Empty(t, s.Up(nil).Changes)
	_, err := s.UpStrict(nil, optup.Refresh())
	require.NoError(t, err)
	require.Equal(t, first.UID, onlyJob(t, s).UID)

	require.Contains(t, s.Up(job("v2")).Changes, "replace Job migrate")
	require.Empty(t, s.Up(nil).Changes)
}
