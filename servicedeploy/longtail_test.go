package servicedeploy_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestTypedEditsReachEachKind(t *testing.T) {
	three := new(int32(3))
	api := service("api")
	class := api.Placeholder(pulumi.String("example.com/lb").ToStringOutput())
	api.EditService(func(s *corev1.Service) {
		s.Spec.LoadBalancerClass, s.Labels = &class, map[string]string{"tier": "edge"}
	}).
		EditDeployment(func(d *appsv1.Deployment) { d.Spec.RevisionHistoryLimit, d.Annotations = three, nil }).
		EditStatefulSet(func(s *appsv1.StatefulSet) { s.Spec.ServiceName = "api" }).
		EditDaemonSet(func(d *appsv1.DaemonSet) { d.Spec.RevisionHistoryLimit = three }).
		EditJob(func(j *batchv1.JobSpec) { j.Completions = three }).
		EditCronJob(func(c *batchv1.CronJob) { c.Spec.FailedJobsHistoryLimit = three })

	stack := deploytest.Run(t, deploying(api))
	main := deploytest.Get[corev1.Service](t, stack, "api")
	assert.Equal(t, "example.com/lb", *main.Spec.LoadBalancerClass)
	assert.Subset(t, main.Labels, map[string]string{"tier": "edge", "app": "api"})
	assert.Equal(t, three, deploytest.Get[appsv1.Deployment](t, stack, "api").Spec.RevisionHistoryLimit)
	assert.Len(t, deploytest.All[corev1.Service](t, deploytest.Run(t, asStatefulSet(api))), 1, "the main Service names the pods")
	assert.Equal(t, three, deploytest.Get[appsv1.DaemonSet](t, deploytest.Run(t, asDaemonSet(api)), "api").Spec.RevisionHistoryLimit)
	assert.Equal(t, three, deploytest.Get[batchv1.Job](t, deploytest.Run(t, asJob(api)), "api").Spec.Completions)
	cron := deploytest.Get[batchv1.CronJob](t, deploytest.Run(t, asCronJob(api, "@daily", "")), "api").Spec
	assert.Equal(t, []*int32{three, three}, []*int32{cron.FailedJobsHistoryLimit, cron.JobTemplate.Spec.Completions})
}

func TestAnEditCannotPutASecretInAnAnnotation(t *testing.T) {
	api := service("api")
	token := api.Placeholder(pulumi.ToSecret(pulumi.String("hunter2")).(pulumi.StringOutput))
	_, err := deploytest.Try(deploying(api.EditService(func(s *corev1.Service) { s.Annotations["token"] = "Bearer " + token })))
	require.ErrorContains(t, err, "EditService: the value is a Pulumi secret")
}

func TestPodSettings(t *testing.T) {
	spec := deployed(t, service("api").WithPriorityClass(pulumi.String("critical")).WithPreStop("nginx", "-s", "quit").
		WithSidecar(container("proxy")).
		WithResources(podbuilder.Resources{GPUs: 2, EphemeralStorageRequest: "0.5Gi"}).NotOnSameNodeAs("db").WithFSGroup(5).
		WithLivenessProbe(podbuilder.TCP().WithKubernetesDefaults().WithDelay(time.Minute))).Spec.Template.Spec
	main := spec.Containers[0]
	assert.Equal(t, "critical", spec.PriorityClassName)
	assert.Equal(t, []string{"nginx", "-s", "quit"}, main.Lifecycle.PreStop.Exec.Command)
	assert.NotNil(t, spec.Containers[1].Lifecycle.PreStop.Sleep, "the sidecar still drains")
	assert.Equal(t, "2 512Mi", fmt.Sprint(new(main.Resources.Limits["nvidia.com/gpu"]), main.Resources.Requests.StorageEphemeral()))
	assert.Contains(t, spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels,
		"member.servicedeploy/db")
	assert.EqualValues(t, 5, *spec.SecurityContext.FSGroup)
	assert.Nil(t, main.SecurityContext, "the image chooses the user")
	assert.Equal(t, &corev1.Probe{ProbeHandler: main.LivenessProbe.ProbeHandler, InitialDelaySeconds: 60, PeriodSeconds: 10,
		TimeoutSeconds: 1, FailureThreshold: 3}, main.LivenessProbe)
}

func TestAnAutoscalerTakesOtherMetrics(t *testing.T) {
	queue := autoscalingv2.MetricSpec{External: &autoscalingv2.ExternalMetricSource{
		Metric: autoscalingv2.MetricIdentifier{Name: "queue_length"},
		Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("30"))},
	}}
	worker := service("worker").WithAutoscaling(servicedeploy.Autoscaling{MaxReplicas: 9}).WithScalingMetrics(queue)
	metrics := deploytest.Get[autoscalingv2.HorizontalPodAutoscaler](t, deploytest.Run(t, deploying(worker)), "worker").Spec.Metrics
	queue.Type = autoscalingv2.ExternalMetricSourceType
	assert.Equal(t, []autoscalingv2.MetricSpec{queue}, metrics)

	stack := deploytest.Run(t, deploying(worker.WithExternalScaling()))
	assert.Empty(t, deploytest.All[autoscalingv2.HorizontalPodAutoscaler](t, stack))
	assert.Nil(t, deploytest.Get[appsv1.Deployment](t, stack, "worker").Spec.Replicas)
}

func TestAnObjectComesBeforeOrAfterTheWorkloadAndBeforeTheGate(t *testing.T) {
	needs := dependencies(deploytest.Run(t, deploying(service("api").
		WithObject(servicedeploy.Object{APIVersion: "keda.sh/v1alpha1", Kind: "ScaledObject"}).
		WithObject(servicedeploy.Object{APIVersion: "external-secrets.io/v1", Kind: "ExternalSecret", Name: "db", BeforeWorkload: true}))))
	assert.Contains(t, needs["Deployment api"], "ExternalSecret api-db")
	assert.Contains(t, needs["ScaledObject api"], "Deployment api")
	assert.Contains(t, needs["Stash api"], "ScaledObject api")
}

func TestLongTailMisuse(t *testing.T) {
	api := func() *builder { return service("api") }
	deployment := func(edit func(*appsv1.Deployment)) pulumi.RunFunc { return deploying(api().EditDeployment(edit)) }
	main := func(edit func(*corev1.Service)) pulumi.RunFunc { return deploying(api().EditService(edit)) }
	object := func(o servicedeploy.Object) pulumi.RunFunc { return deploying(api().WithObject(o)) }
	requireRefused(t, map[string]misuse{
		"nil edit":        {deployment(nil), "the function is nil"},
		"edited name":     {deployment(func(d *appsv1.Deployment) { d.Name = "other" }), "it changes metadata.name"},
		"edited selector": {deployment(func(d *appsv1.Deployment) { d.Spec.Selector = nil }), "it changes spec.selector"},
		"edited pod":      {deployment(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Hostname = "a" }), "use EditPod"},
		"edited count":    {deployment(func(d *appsv1.Deployment) { *d.Spec.Replicas = 3 }), "use WithReplicas"},
		"edited label":    {deployment(func(d *appsv1.Deployment) { d.Labels["app"] = "other" }), "may only add labels"},
		"edited wait": {
			deployment(func(d *appsv1.Deployment) { d.Annotations["pulumi.com/skipAwait"] = "false" }), "the gate relies on",
		},
		"edited target": {
			main(func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("web") }), "which the pod does not have",
		},
		"edited address":      {main(func(s *corev1.Service) { s.Spec.Ports = nil }), "use WithServicePort"},
		"edited Job pod":      {asJob(api().EditJob(func(j *batchv1.JobSpec) { j.Template = corev1.PodTemplateSpec{} })), "use EditPod"},
		"short TTL":           {asJob(api().WithTTL(time.Second)), "WithTTL"},
		"restart and no more": {asJob(api().WithRestartOnFailure()), "add WithRetries"},
		"two groups":          {deploying(api().WithUser(4, 5, 6)), "runs as one group"},
		"capability":          {deploying(api().WithCapabilities("CAP_NET_ADMIN")), "without CAP_"},
		"decimal mode":        {deploying(api().WithFileMode(400)), "write it in octal"},
		"sub-path outside": {
			deploying(api().WithVolume(podbuilder.EmptyDir("a")).WithSubPathMount("a", "../b", "/b")), "is not inside volume",
		},
		"empty hook":   {deploying(api().WithPreStop()), "WithPreStop"},
		"near and far": {deploying(api().OnSameNodeAs("db").NotOnSameNodeAs("db")), "no node would do"},
		"behaviour alone": {
			deploying(api().WithScalingBehavior(autoscalingv2.HorizontalPodAutoscalerBehavior{})), "add WithAutoscaling",
		},
		"empty metric": {deploying(api().WithAutoscaling(servicedeploy.Autoscaling{MaxReplicas: 2}).
			WithScalingMetrics(autoscalingv2.MetricSpec{})), "0 sources"},
		"object without kind": {object(servicedeploy.Object{APIVersion: "v1"}), "are not an APIVersion and a Kind"},
		"Secret as an object": {object(servicedeploy.Object{APIVersion: "v1", Kind: "Secret"}), "package secrets"},
		"object's metadata": {object(servicedeploy.Object{APIVersion: "v1", Kind: "ConfigMap",
			Fields: pulumi.Map{"metadata": pulumi.Map{}}}), "remove it from Fields"},
		"second Service": {object(servicedeploy.Object{APIVersion: "v1", Kind: "Service"}), `two of the Service "api"`},
	})
}
