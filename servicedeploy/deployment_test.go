package servicedeploy_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestDefaults(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		api, err := service("api").Deploy(ctx)
		require.NoError(t, err)
		assert.Nil(t, api.Autoscaler)
		assert.Nil(t, api.PDB)
		ctx.Export("url", api.URL)
		ctx.Export("ready", api.Ready)
		return nil
	})
	assert.Equal(t, "http://api.shop.svc.cluster.local:3000", stack.Output(t, "url"))
	assert.Equal(t, "true", stack.Output(t, "ready"))
	assert.Equal(t, `apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    pulumi.com/patchForce: "true"
    pulumi.com/skipAwait: "true"
    pulumi.com/waitFor: jsonpath={.metadata.uid}
  labels:
    app: api
    app.kubernetes.io/instance: api
    app.kubernetes.io/managed-by: pulumi-servicedeploy
    app.kubernetes.io/name: api
    member.servicedeploy/api: "true"
    servicedeploy/monopod: "false"
  name: api
  namespace: shop
spec:
  minReadySeconds: 5
  replicas: 1
  selector:
    matchLabels:
      app: api
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: api
        app.kubernetes.io/instance: api
        app.kubernetes.io/managed-by: pulumi-servicedeploy
        app.kubernetes.io/name: api
        member.servicedeploy/api: "true"
    spec:
      containers:
      - env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: PORT
          value: "3000"
        image: example.com/app:1
        imagePullPolicy: Always
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        name: api
        ports:
        - containerPort: 3000
          name: http
          protocol: TCP
        terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 60
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    pulumi.com/patchForce: "true"
    pulumi.com/skipAwait: "true"
  labels:
    app: api
    app.kubernetes.io/instance: api
    app.kubernetes.io/managed-by: pulumi-servicedeploy
    app.kubernetes.io/name: api
    member.servicedeploy/api: "true"
  name: api
  namespace: shop
spec:
  ports:
  - name: http
    port: 3000
    protocol: TCP
    targetPort: http
  selector:
    app: api
  type: ClusterIP
`, stack.YAML())
}

func TestDefaultVariablesCanBeOverridden(t *testing.T) {
	main := deployed(t, service("api").WithEnv("PORT", pulumi.String("http")).WithPort(80).
		WithEnv("POD_NAME", pulumi.String(""))).Spec.Template.Spec.Containers[0]
	assert.Equal(t, map[string]string{"PORT": "http", "POD_NAME": ""}, env(main))

	imported := deployed(t, service("api").WithSecretEnv(secrets.Existing(pulumi.String("env"), "PORT"))).Spec.Template.Spec.Containers[0]
	assert.NotContains(t, env(imported), "PORT")
}

func TestProbes(t *testing.T) {
	timing := func(p *corev1.Probe) []int32 {
		return []int32{p.InitialDelaySeconds, p.PeriodSeconds, p.TimeoutSeconds, p.FailureThreshold}
	}
	main := deployed(t, service("api").WithLivenessProbe(podbuilder.HTTP("/live")).WithReadinessProbe(podbuilder.TCP()).
		WithStartupProbe(podbuilder.GRPC()).WithPort(4000)).Spec.Template.Spec.Containers[0]
	assert.Equal(t, []int32{10, 10, 5, 5}, timing(main.LivenessProbe))
	assert.EqualValues(t, 60, *main.LivenessProbe.TerminationGracePeriodSeconds)
	assert.Equal(t, []int32{10, 15, 5, 5}, timing(main.ReadinessProbe))
	assert.Equal(t, []int32{20, 30, 10, 10}, timing(main.StartupProbe))
	assert.Equal(t, []int32{4000, 4000, 4000},
		[]int32{main.LivenessProbe.HTTPGet.Port.IntVal, main.ReadinessProbe.TCPSocket.Port.IntVal, main.StartupProbe.GRPC.Port})

	stack := deploytest.Run(t, deploying(service("api").WithHealthCheck("/healthz").WithProbePort(9000)))
	checked := deploytest.Get[appsv1.Deployment](t, stack, "api").Spec
	main = checked.Template.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{main.LivenessProbe, main.ReadinessProbe, main.StartupProbe} {
		assert.Equal(t, &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(9000)}, probe.HTTPGet)
	}
	assert.Equal(t, []int32{0, 1, 10, 300}, timing(main.StartupProbe))
	assert.Equal(t, []int32{0, 1, 5, 5}, timing(main.ReadinessProbe))
	assert.Zero(t, checked.MinReadySeconds)
	assert.Equal(t, "9000", env(main)["PROBE_PORT"])
	assert.Len(t, deploytest.Get[corev1.Service](t, stack, "api").Spec.Ports, 1)
}

func TestMetrics(t *testing.T) {
	template := deployed(t, service("api").WithMetrics()).Spec.Template
	assert.Equal(t, map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": "10254", "prometheus.io/path": "/metrics"},
		template.Annotations)
	assert.Contains(t, template.Spec.Containers[0].Ports, corev1.ContainerPort{Name: "metrics", ContainerPort: 10254, Protocol: "TCP"})
	assert.Equal(t, "1", env(template.Spec.Containers[0])["PROMETHEUS_METRICS"])

	template = deployed(t, service("api").WithMetricsAt(3000, "/stats")).Spec.Template
	assert.Equal(t, map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": "3000", "prometheus.io/path": "/stats"},
		template.Annotations)
	assert.Len(t, template.Spec.Containers[0].Ports, 1)
}

func TestWorkerHasNoPortServiceOrDrain(t *testing.T) {
	stack := deploytest.Run(t, deploying(service("1st-worker").WithPort(80).AsWorker()))
	assert.Empty(t, deploytest.All[corev1.Service](t, stack))
	main := deploytest.Get[appsv1.Deployment](t, stack, "1st-worker").Spec.Template.Spec.Containers[0]
	assert.Empty(t, main.Ports)
	assert.Nil(t, main.Lifecycle)
	assert.NotContains(t, env(main), "PORT")
}

func TestStrategy(t *testing.T) {
	rolling := func(b *builder) []int {
		update := deployed(t, b).Spec.Strategy.RollingUpdate
		return []int{update.MaxSurge.IntValue(), update.MaxUnavailable.IntValue()}
	}
	assert.Equal(t, []int{4, 0}, rolling(service("api").WithReplicas(4)))
	assert.Equal(t, []int{1, 0}, rolling(service("api").WithReplicas(0)))
	assert.Equal(t, []int{0, 2}, rolling(service("api").WithRecreate().WithRollingUpdate(0, 2)))
	assert.Equal(t, appsv1.DeploymentStrategy{Type: "Recreate"}, deployed(t, service("api").WithRecreate()).Spec.Strategy)
}

func TestDrainFitsTheGrace(t *testing.T) {
	hook := func(b *builder) *corev1.Lifecycle { return deployed(t, b).Spec.Template.Spec.Containers[0].Lifecycle }
	assert.EqualValues(t, 2, hook(service("api").WithTerminationGrace(4*time.Second)).PreStop.Sleep.Seconds)
	assert.EqualValues(t, 20, hook(service("api").WithDrainDelay(20*time.Second)).PreStop.Sleep.Seconds)
	assert.Nil(t, hook(service("api").WithDrainDelay(0)))
}

func TestAutoscaling(t *testing.T) {
	scaled := func(b *builder, scaling servicedeploy.Autoscaling) (*appsv1.Deployment, autoscalingv2.HorizontalPodAutoscalerSpec) {
		stack := deploytest.Run(t,
			deploying(b.WithResources(podbuilder.Resources{CPURequest: "1", MemoryLimit: "1Gi"}).WithAutoscaling(scaling)))
		return deploytest.Get[appsv1.Deployment](t, stack, "api"), deploytest.All[autoscalingv2.HorizontalPodAutoscaler](t, stack)[0].Spec
	}
	deployment, autoscaler := scaled(service("api").WithReplicas(3),
		servicedeploy.Autoscaling{MaxReplicas: 9, CPUPercent: 60, MemoryPercent: 70})
	assert.Nil(t, deployment.Spec.Replicas)
	assert.Equal(t, autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "api"},
		autoscaler.ScaleTargetRef)
	assert.Equal(t, []int32{3, 9, 60, 70}, []int32{
		*autoscaler.MinReplicas, autoscaler.MaxReplicas,
		*autoscaler.Metrics[0].ContainerResource.Target.AverageUtilization,
		*autoscaler.Metrics[1].ContainerResource.Target.AverageUtilization,
	})

	deployment, autoscaler = scaled(service("api").Suspended(true).WithAutoNaming().WithSidecar(container("proxy")),
		servicedeploy.Autoscaling{MaxReplicas: 2, MemoryPercent: 70})
	assert.Zero(t, *deployment.Spec.Replicas)
	assert.EqualValues(t, 1, *autoscaler.MinReplicas)
	assert.Equal(t, "api-00000000", autoscaler.ScaleTargetRef.Name)
	assert.Equal(t, "api", autoscaler.Metrics[0].ContainerResource.Container, "the sidecar has no request to measure against")
}

func TestDisruptionBudget(t *testing.T) {
	budget := deploytest.Get[policyv1.PodDisruptionBudget](t, deploytest.Run(t, deploying(service("api").WithPDB())), "api").Spec
	assert.Equal(t, 1, budget.MaxUnavailable.IntValue())
	assert.Equal(t, map[string]string{"app": "api"}, budget.Selector.MatchLabels)

	stack := deploytest.Run(t, deploying(service("api").WithReplicas(2).WithPDBMinAvailable(2)))
	budget = deploytest.Get[policyv1.PodDisruptionBudget](t, stack, "api").Spec
	assert.Nil(t, budget.MaxUnavailable)
	assert.Equal(t, 2, budget.MinAvailable.IntValue())
	assert.Contains(t, stack.Warnings()[0], "blocks every node drain")
}

func TestPlacement(t *testing.T) {
	toleration := corev1.Toleration{Key: "spot", Operator: "Exists"}
	spec := deployed(t, service("api").SpreadOverZones().SpreadOverNodes().SpreadOverNodes().OnSameNodeAs("db").
		WithNodeSelector(map[string]string{"pool": "web"}).WithTolerations(toleration)).Spec.Template.Spec
	require.Len(t, spec.TopologySpreadConstraints, 2)
	for i, key := range []string{"kubernetes.io/hostname", "topology.kubernetes.io/zone"} {
		spread := spec.TopologySpreadConstraints[i]
		assert.Equal(t, []any{key, int32(1), corev1.ScheduleAnyway, "api"},
			[]any{spread.TopologyKey, spread.MaxSkew, spread.WhenUnsatisfiable, spread.LabelSelector.MatchLabels["app"]})
	}
	assert.Equal(t, map[string]string{"pool": "web"}, spec.NodeSelector)
	assert.Equal(t, []corev1.Toleration{toleration}, spec.Tolerations)
	wanted := spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels
	assert.Subset(t, deployed(t, service("db")).Spec.Template.Labels, wanted)
	assert.NotSubset(t, deployed(t, service("other")).Spec.Template.Labels, wanted)
}

func TestConditionalSecret(t *testing.T) {
	present := secrets.Existing(pulumi.String("keys"), "token")
	var absent *secrets.Secret[string]
	stack := deploytest.Run(t, deploying(service("api").
		WithConditionalSecret(true, "BOUND", present.Key("token")).
		WithConditionalSecret(false, "OFF", present.Key("token")).
		WithConditionalSecret(false, "OFF_AND_ABSENT", absent.Key("token")).
		WithConditionalSecret(true, "WANTED", absent.Key("token"))))
	assert.Equal(t, map[string]string{"BOUND": "secret keys/token", "POD_NAME": "field metadata.name", "PORT": "3000"},
		env(deploytest.Get[appsv1.Deployment](t, stack, "api").Spec.Template.Spec.Containers[0]))
	assert.Equal(t, []string{`service "api": WithConditionalSecret("WANTED") is enabled, but there is no Secret, so nothing is bound`},
		stack.Warnings())
}

func TestEditsRunLastAndTakeOutputs(t *testing.T) {
	b := service("api")
	class := b.Placeholder(pulumi.String("high").ToStringOutput())
	spec := deployed(t, b.EditPod(func(spec *corev1.PodSpec) { spec.PriorityClassName = "very-" + class }).
		EditContainer(func(c *corev1.Container) { c.SecurityContext.ReadOnlyRootFilesystem = new(false) }).
		WithHardening()).Spec.Template.Spec
	assert.Equal(t, "very-high", spec.PriorityClassName)
	assert.False(t, *spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
}

func TestWaitAndSyncAnnotations(t *testing.T) {
	assert.NotContains(t, deployed(t, service("api").WithWait(servicedeploy.WaitByProvider)).Annotations, "pulumi.com/waitFor")
	assert.Contains(t, deployed(t, service("api").WithWait(servicedeploy.WaitNever)).Annotations, "pulumi.com/waitFor")
	assert.EqualValues(t, 3600, *deployed(t, service("api").WithTimeout(time.Hour)).Spec.ProgressDeadlineSeconds)

	synced := deployed(t, service("api").
		WithSync(servicedeploy.Sync{Schedule: servicedeploy.Schedule{Cron: "@hourly"}, Policy: servicedeploy.SyncApply}))
	assert.Subset(t, synced.Annotations, map[string]string{
		"sync.servicedeploy/enabled": "true", "sync.servicedeploy/schedule": "@hourly", "sync.servicedeploy/policy": "apply",
	})
	assert.Empty(t, synced.Spec.Template.Annotations)
}
