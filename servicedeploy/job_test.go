package servicedeploy_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestJobLeavesOutWhatServes(t *testing.T) {
	stack := deploytest.Run(t, asJob(service("api").WithHealthCheck("/").WithMetrics().WithExtraPort("admin", 81).WithPDB().WithReplicas(3).
		WithSidecar(container("proxy")).WithInitContainer(container("prepare"))))
	assert.Equal(t, map[string][]string{"ServiceDeployment api": {}, "Job api": {}, "Stash api": {"Job api"}}, dependencies(stack))

	job := deploytest.Get[batchv1.Job](t, stack, "api")
	assert.Equal(t, "api-00000000", job.Name)
	assert.Zero(t, *job.Spec.BackoffLimit)
	assert.NotContains(t, job.Spec.Template.Labels, "app", "a Service of the same name would send it traffic")
	spec := job.Spec.Template.Spec
	assert.Equal(t, corev1.RestartPolicyNever, spec.RestartPolicy)
	assert.Equal(t, []string{"prepare", "proxy"}, names(spec.InitContainers))
	assert.Equal(t, corev1.ContainerRestartPolicyAlways, *spec.InitContainers[1].RestartPolicy)
	main := spec.Containers[0]
	assert.Equal(t, map[string]string{"POD_NAME": "field metadata.name"}, env(main))
	assert.Empty(t, main.Ports)
	assert.Equal(t, []*corev1.Probe{nil, nil, nil}, []*corev1.Probe{main.LivenessProbe, main.ReadinessProbe, main.StartupProbe})
}

func TestJobSettings(t *testing.T) {
	b := service("migrate").WithRetries(2).WithDeadline(time.Minute).WithRerunTrigger(pulumi.String("v7"))
	job := deploytest.Get[batchv1.Job](t, deploytest.Run(t, asJob(b)), "migrate")
	assert.EqualValues(t, 2, *job.Spec.BackoffLimit)
	assert.EqualValues(t, 60, *job.Spec.ActiveDeadlineSeconds)
	assert.Equal(t, "v7", job.Spec.Template.Annotations["servicedeploy/trigger"])
	assert.Equal(t, "true", job.Annotations["pulumi.com/replaceUnready"])

	held := deploytest.Get[batchv1.Job](t, deploytest.Run(t, asJob(b.Suspended(true))), "migrate")
	assert.True(t, *held.Spec.Suspend)
	assert.NotContains(t, held.Annotations, "pulumi.com/replaceUnready", "every update would replace it")
}

func TestCronJob(t *testing.T) {
	cronJob := deploytest.Get[batchv1.CronJob](t, deploytest.Run(t, asCronJob(service("report"), "@daily", "")), "report")
	spec := cronJob.Spec
	assert.Equal(t, []any{"report", "@daily", "UTC", batchv1.ForbidConcurrent, false},
		[]any{cronJob.Name, spec.Schedule, *spec.TimeZone, spec.ConcurrencyPolicy, *spec.Suspend})

	b := service("report").WithConcurrency(batchv1.ReplaceConcurrent).WithStartingDeadline(time.Minute).Suspended(true)
	weekly := servicedeploy.Schedule{Cron: "0 3 * * 1", TimeZone: "Asia/Tokyo", KeepSucceeded: new(0), KeepFailed: new(5)}
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error { return errorOf(b.DeployAsCronJob(ctx, weekly)) })
	spec = deploytest.Get[batchv1.CronJob](t, stack, "report").Spec
	assert.Equal(t, []any{"Asia/Tokyo", batchv1.ReplaceConcurrent, int32(0), int32(5), int64(60), true}, []any{
		*spec.TimeZone, spec.ConcurrencyPolicy, *spec.SuccessfulJobsHistoryLimit, *spec.FailedJobsHistoryLimit,
		*spec.StartingDeadlineSeconds, *spec.Suspend,
	})
}

func TestClaimKeepsItsURNInEveryKind(t *testing.T) {
	b := service("db").WithStorage(servicedeploy.Storage{Size: "1Gi", MountPath: "/data"})
	monopod := func(ctx *pulumi.Context) error {
		return errorOf(servicedeploy.NewGroup("all", b).AsMonopod(true).Deploy(ctx))
	}
	for _, program := range []pulumi.RunFunc{deploying(b), asJob(b), asCronJob(b, "@daily", ""), monopod} {
		var urns []string
		for _, resource := range deploytest.Run(t, program).Resources() {
			urns = append(urns, resource.URN)
		}
		assert.Contains(t, urns,
			"urn:pulumi:test::project::servicedeploy:index:ServiceDeployment$kubernetes:core/v1:PersistentVolumeClaimPatch::db-data")
	}
}

func TestAScheduleWithBothKindsOfDayIsWarnedOf(t *testing.T) {
	const firstMonday = "0 6 1-7 * MON"
	synced := service("api").WithSync(servicedeploy.Sync{Schedule: servicedeploy.Schedule{Cron: firstMonday}})
	for _, program := range []pulumi.RunFunc{asCronJob(service("report"), firstMonday, ""), deploying(synced)} {
		warnings := deploytest.Run(t, program).Warnings()
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "fires when either matches")
	}
}
