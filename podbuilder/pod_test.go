package podbuilder_test

import (
	"errors"
	"testing"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func names(containers []corev1.Container) []string {
	var all []string
	for _, c := range containers {
		if c.RestartPolicy != nil {
			c.Name += " " + string(*c.RestartPolicy)
		}
		all = append(all, c.Name)
	}
	return all
}

func TestDefaults(t *testing.T) {
	assert.Equal(t, corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "app", Image: "app:1", ImagePullPolicy: corev1.PullAlways,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
		TerminationGracePeriodSeconds: new(int64(60)),
		SecurityContext: &corev1.PodSecurityContext{
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}, rendered(t, podOf(app())).Spec)
}

func TestOnePodAsThreeWorkloads(t *testing.T) {
	p := podbuilder.New("app").WithSidecar(container("logs")).WithInitContainer(container("fetch")).
		WithNativeSidecar(container("proxy")).WithInitContainer(container("migrate")).WithContainer(app())
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		deployment, err1 := p.DeploymentSpec(3)
		job, err2 := p.JobSpec()
		cron, err3 := p.CronJobSpec("@daily", "")
		require.NoError(t, errors.Join(err1, err2, err3))
		_, err1 = pappsv1.NewDeployment(ctx, "app", &pappsv1.DeploymentArgs{Spec: deployment})
		_, err2 = pbatchv1.NewJob(ctx, "app", &pbatchv1.JobArgs{Spec: job})
		_, err3 = pbatchv1.NewCronJob(ctx, "app", &pbatchv1.CronJobArgs{Spec: cron})
		return errors.Join(err1, err2, err3)
	})

	deployment := deploytest.Get[appsv1.Deployment](t, stack, "app").Spec
	assert.Equal(t, map[string]string{"app": "app"}, deployment.Selector.MatchLabels)
	assert.Subset(t, deployment.Template.Labels, deployment.Selector.MatchLabels)
	assert.Equal(t, []int32{3, 3, 0, 5}, []int32{
		*deployment.Replicas, deployment.Strategy.RollingUpdate.MaxSurge.IntVal, deployment.Strategy.RollingUpdate.MaxUnavailable.IntVal,
		deployment.MinReadySeconds,
	})
	assert.Equal(t, []string{"fetch", "proxy Always", "migrate"}, names(deployment.Template.Spec.InitContainers))
	assert.Equal(t, []string{"app", "logs"}, names(deployment.Template.Spec.Containers), "kubectl logs and exec pick the first")

	job := deploytest.Get[batchv1.Job](t, stack, "app").Spec
	assert.NotContains(t, job.Template.Labels, "app", "the Deployment would select the Job's pods")
	assert.Equal(t, corev1.RestartPolicyNever, job.Template.Spec.RestartPolicy)
	assert.Equal(t, new(int32(0)), job.BackoffLimit)
	assert.Equal(t, []string{"fetch", "proxy Always", "migrate", "logs Always"}, names(job.Template.Spec.InitContainers))
	assert.Equal(t, []string{"app"}, names(job.Template.Spec.Containers))

	cron := deploytest.Get[batchv1.CronJob](t, stack, "app").Spec
	assert.Equal(t, job, cron.JobTemplate.Spec)
	assert.Equal(t, []string{"@daily", "UTC", "Forbid"}, []string{cron.Schedule, *cron.TimeZone, string(cron.ConcurrencyPolicy)})
}

func TestPodSettings(t *testing.T) {
	login := secrets.Existing[string](text("pull"))
	toleration := corev1.Toleration{Key: "spot", Operator: corev1.TolerationOpExists}
	got := rendered(t, podOf(app().WithCommand("run").WithArgs(text(""), pulumi.Sprintf("b")).WithPullPolicy(corev1.PullNever).
		WithPort("http", 1).WithPort("http", 53).WithUDPPort("dns", 53)).
		WithImagePullSecret(login).WithImagePullSecret(login).WithServiceAccount(pulumi.Sprintf("robot")).
		WithLabels(pulumi.StringMap{"team": pulumi.Sprintf("a"), "app": text("app")}).WithPodAnnotations(pulumi.StringMap{"note": text("b c")}).
		WithNodeSelector(map[string]string{"disk": "ssd"}).WithTolerations(toleration).WithTerminationGrace(0))
	assert.Subset(t, got.Labels, map[string]string{"team": "a", "app": "app", "app.kubernetes.io/name": "app"})
	assert.Equal(t, map[string]string{"note": "b c"}, got.Annotations)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "pull"}}, got.Spec.ImagePullSecrets)
	assert.Equal(t, "robot", got.Spec.ServiceAccountName)
	assert.Equal(t, map[string]string{"disk": "ssd"}, got.Spec.NodeSelector)
	assert.Equal(t, []corev1.Toleration{toleration}, got.Spec.Tolerations)
	assert.Equal(t, new(int64(0)), got.Spec.TerminationGracePeriodSeconds)
	main := got.Spec.Containers[0]
	assert.Equal(t, []string{"run", "", "b"}, append(main.Command, main.Args...))
	assert.Equal(t, corev1.PullNever, main.ImagePullPolicy)
	assert.Equal(t, []corev1.ContainerPort{{Name: "http", ContainerPort: 53, Protocol: "TCP"},
		{Name: "dns", ContainerPort: 53, Protocol: "UDP"}}, main.Ports)
}

func TestOneVolumeHoweverManyMountIt(t *testing.T) {
	spec := rendered(t, podOf(app().WithMount("data", "/data")).WithSidecar(container("backup").WithReadOnlyMount("data", "/in")).
		WithVolume(podbuilder.EmptyDir("data")).WithVolume(podbuilder.Claim("data", pulumi.Sprintf("disk")))).Spec
	require.Len(t, spec.Volumes, 1)
	assert.Equal(t, "disk", spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	assert.Equal(t, []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}, spec.Containers[0].VolumeMounts)
	assert.Equal(t, []corev1.VolumeMount{{Name: "data", MountPath: "/in", ReadOnly: true}}, spec.Containers[1].VolumeMounts)
}

// The expected spellings are those that an API server returned.
func TestQuantitiesAreCanonical(t *testing.T) {
	stack := deploytest.Run(t, registering(just(podOf(app().
		WithResources(podbuilder.Resources{CPULimit: "1000m", MemoryRequest: "1.5Mi", MemoryLimit: "200000000"}).
		EditContainer(func(c *corev1.Container) { c.Resources.Requests["cpu"] = resource.MustParse("100u") })))))
	assert.Regexp(t, `limits:\s+cpu: "1"\s+memory: 200M\s+requests:\s+cpu: 1m\s+memory: 1536Ki\n`, stack.YAML())
}

func TestEditsComeLastAndTakeOutputs(t *testing.T) {
	p := podbuilder.New("app")
	host := p.Placeholder(pulumi.Sprintf("db"))
	p.EditPod(func(spec *corev1.PodSpec) {
		spec.Hostname = spec.Containers[0].WorkingDir[1:]
		spec.DNSConfig = &corev1.PodDNSConfig{Searches: []string{host + ".example.com"}}
	}).
		WithContainer(app().EditContainer(func(c *corev1.Container) { c.Name, c.WorkingDir = "proxy", "/"+host })).
		WithSidecar(container("proxy").EditContainer(func(c *corev1.Container) { c.Name = "renamed" }))
	spec := rendered(t, p).Spec
	assert.Equal(t, "db", spec.Hostname)
	assert.Equal(t, []string{"db.example.com"}, spec.DNSConfig.Searches)
	assert.Equal(t, []string{"proxy", "renamed"}, names(spec.Containers))
}

func TestPreviewHidesOnlyWhatIsUnknown(t *testing.T) {
	p := podbuilder.New("app").WithContainer(podbuilder.NewContainer("app", deploytest.Unknown()).
		WithArgs(text("serve"), deploytest.Unknown()).WithPort("http", 80).WithMount("data", "/data").
		WithEnv("A", pulumi.Sprintf("known")).WithEnv("B", deploytest.Unknown()).WithEnv("C", text("$(B)"))).
		WithLabels(pulumi.StringMap{"version": deploytest.Unknown()}).WithVolume(podbuilder.Claim("data", deploytest.Unknown()))
	got := rendered(t, p, deploytest.Preview())
	const unknown = deploytest.Unresolved
	main := got.Spec.Containers[0]
	assert.Subset(t, got.Labels, map[string]string{"app": "app", "version": unknown})
	assert.Equal(t, unknown, main.Image)
	assert.Equal(t, []string{"serve", unknown}, main.Args)
	assert.Equal(t, []corev1.EnvVar{{Name: "A", Value: "known"}, {Name: "B", Value: unknown}, {Name: "C", Value: "$(B)"}}, main.Env)
	assert.EqualValues(t, 80, main.Ports[0].ContainerPort)
	assert.Equal(t, unknown, got.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
}

func TestClonesAndSnapshotsAreIndependent(t *testing.T) {
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/mnt"}}
	selector := map[string]string{"disk": "ssd"}
	main := app().WithEnv("A", text("1")).WithPort("http", 80).WithMount("data", "/data").WithCommand("run")
	original := podOf(main).WithVolume(podbuilder.NewVolume("data", source)).WithNodeSelector(selector).
		WithLabels(pulumi.StringMap{"a": text("1")})
	before := rendered(t, original)

	change := func(c *podbuilder.Container) {
		c.WithEnv("A", text("2")).WithPort("http", 81).WithReadOnlyMount("data", "/data")
	}
	change(main.Clone())
	assert.Equal(t, before.Spec.Containers, rendered(t, podOf(main).WithVolume(podbuilder.EmptyDir("data"))).Spec.Containers)

	change(main)
	source.HostPath.Path, selector["disk"] = "/other", "hdd"
	clone := original.Clone().WithLabels(pulumi.StringMap{"a": text("2")}).EditPod(func(spec *corev1.PodSpec) {
		spec.Volumes[0].HostPath.Path += "/edited"
		spec.NodeSelector["disk"] += "2"
		spec.Containers[0].Command[0] += "2"
	})
	assert.Equal(t, rendered(t, clone), rendered(t, clone), "an edit reached its builder")
	clone.WithVolume(podbuilder.EmptyDir("data"))
	assert.Equal(t, before, rendered(t, original))
}

func TestSecretLabelsAndAnnotationsFail(t *testing.T) {
	for call, p := range map[string]*pod{
		`WithLabels("a")`:         podOf(app()).WithLabels(pulumi.StringMap{"a": secretOutput("hunter2")}),
		`WithPodAnnotations("a")`: podOf(app()).WithPodAnnotations(pulumi.StringMap{"a": secretOutput("hunter2")}),
	} {
		_, err := deploytest.Try(registering(just(p)))
		require.ErrorContains(t, err, call+": the value is a Pulumi secret")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
