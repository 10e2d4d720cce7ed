package servicedeploy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestACallIsWarnedOfExactlyWhereItChangesNothing(t *testing.T) {
	hosts, labels, probe := pulumi.StringArray{pulumi.String("example.com")}, pulumi.StringMap{"a": shop}, podbuilder.Exec("true")
	calls := map[string]func(*builder){
		"WithRetries":            func(b *builder) { b.WithRetries(2) },
		"WithDeadline":           func(b *builder) { b.WithDeadline(time.Hour) },
		"WithTTL":                func(b *builder) { b.WithTTL(time.Hour) },
		"WithParallelism":        func(b *builder) { b.WithParallelism(2, 2) },
		"WithRestartOnFailure":   func(b *builder) { b.WithRestartOnFailure() },
		"WithRerunTrigger":       func(b *builder) { b.WithRerunTrigger(shop) },
		"WithConcurrency":        func(b *builder) { b.WithConcurrency(batchv1.AllowConcurrent) },
		"WithStartingDeadline":   func(b *builder) { b.WithStartingDeadline(time.Hour) },
		"WithParallelStart":      func(b *builder) { b.WithParallelStart() },
		"WithPartition":          func(b *builder) { b.WithPartition(1) },
		"WithReplicas":           func(b *builder) { b.WithReplicas(2) },
		"WithAutoscaling":        func(b *builder) { b.WithAutoscaling(servicedeploy.Autoscaling{}) },
		"WithExternalScaling":    func(b *builder) { b.WithExternalScaling() },
		"WithScalingMetrics":     func(b *builder) { b.WithScalingMetrics(autoscalingv2.MetricSpec{}) },
		"WithScalingBehavior":    func(b *builder) { b.WithScalingBehavior(autoscalingv2.HorizontalPodAutoscalerBehavior{}) },
		"WithPDB":                func(b *builder) { b.WithPDB() },
		"WithPDBMinAvailable":    func(b *builder) { b.WithPDBMinAvailable(1) },
		"WithRollingUpdate":      func(b *builder) { b.WithRollingUpdate(2, 0) },
		"WithDrainDelay":         func(b *builder) { b.WithDrainDelay(time.Second) },
		"WithHealthCheck":        func(b *builder) { b.WithHealthCheck("/") },
		"WithLivenessProbe":      func(b *builder) { b.WithLivenessProbe(probe) },
		"WithReadinessProbe":     func(b *builder) { b.WithReadinessProbe(probe) },
		"WithStartupProbe":       func(b *builder) { b.WithStartupProbe(probe) },
		"WithProbePort":          func(b *builder) { b.WithProbePort(81) },
		"WithPort":               func(b *builder) { b.WithPort(81) },
		"WithPortName":           func(b *builder) { b.WithPortName("grpc") },
		"WithAppProtocol":        func(b *builder) { b.WithAppProtocol("grpc") },
		"WithServicePort":        func(b *builder) { b.WithServicePort(81) },
		"WithExtraPort":          func(b *builder) { b.WithExtraPort("a", 81) },
		"WithExtraUDPPort":       func(b *builder) { b.WithExtraUDPPort("a", 81) },
		"WithHostPort":           func(b *builder) { b.WithHostPort("http", 81) },
		"WithNodePort":           func(b *builder) { b.WithNodePort(31000) },
		"WithServiceType":        func(b *builder) { b.WithServiceType(corev1.ServiceTypeNodePort) },
		"WithHeadlessService":    func(b *builder) { b.WithHeadlessService() },
		"WithExtraService":       func(b *builder) { b.WithExtraService("a", nil) },
		"WithServiceAnnotations": func(b *builder) { b.WithServiceAnnotations(labels) },
		"WithMetrics":            func(b *builder) { b.WithMetrics() },
		"WithMetricsAt":          func(b *builder) { b.WithMetricsAt(81, "/") },
		"WithServiceMonitor":     func(b *builder) { b.WithServiceMonitor(nil) },
		"WithIngress":            func(b *builder) { b.WithIngress(servicedeploy.Ingress{Hosts: hosts}) },
		"WithHTTPRoute":          func(b *builder) { b.WithHTTPRoute(servicedeploy.HTTPRoute{Gateway: shop}) },
		"SpreadOverNodes":        func(b *builder) { b.SpreadOverNodes() },
		"SpreadOverZones":        func(b *builder) { b.SpreadOverZones() },
		"EditService":            func(b *builder) { b.EditService(func(s *corev1.Service) { s.Spec.PublishNotReadyAddresses = true }) },
		"EditDeployment":         func(b *builder) { b.EditDeployment(func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 9 }) },
		"EditStatefulSet":        func(b *builder) { b.EditStatefulSet(func(s *appsv1.StatefulSet) { s.Spec.MinReadySeconds = 9 }) },
		"EditDaemonSet":          func(b *builder) { b.EditDaemonSet(func(s *appsv1.DaemonSet) { s.Spec.MinReadySeconds = 9 }) },
		"EditJob":                func(b *builder) { b.EditJob(func(j *batchv1.JobSpec) { j.Completions = new(int32(2)) }) },
		"EditCronJob":            func(b *builder) { b.EditCronJob(func(c *batchv1.CronJob) { c.Spec.Schedule = "@hourly" }) },
	}
	for kind, final := range map[string]func(*builder) pulumi.RunFunc{
		"Deployment": deploying, "StatefulSet": asStatefulSet, "DaemonSet": asDaemonSet, "Job": asJob,
		"CronJob": func(b *builder) pulumi.RunFunc { return asCronJob(b, "@daily", "") },
		"worker":  func(b *builder) pulumi.RunFunc { return deploying(b.AsWorker()) },
	} {
		plain := deploytest.Run(t, final(service("api"))).YAML()
		for name, call := range calls {
			direct := service("api")
			call(direct)
			stack, err := deploytest.Try(final(direct))
			idle := err == nil && stack.YAML() == plain
			warned := strings.Contains(strings.Join(stack.Warnings(), "\n"), `service "api": `+name+": no effect here")
			assert.Equal(t, idle, warned, "%s on a %s", name, kind)
			if idle {
				assert.Empty(t, deploytest.Run(t, final(service("api").With(call))).Warnings(), "%s as a default of a %s", name, kind)
			}
		}
	}
}

func TestWithReplicasBesideAScaler(t *testing.T) {
	from := func(least int) func(*builder) {
		return func(b *builder) {
			b.WithResources(podbuilder.Resources{CPURequest: "1"}).
				WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: least, MaxReplicas: 9, CPUPercent: 60})
		}
	}
	warnings := func(b *builder) []string { return deploytest.Run(t, deploying(b)).Warnings() }
	for _, b := range []*builder{service("api").With(from(2)).WithReplicas(6), service("api").WithExternalScaling().WithReplicas(6)} {
		require.Len(t, warnings(b), 1)
		assert.Contains(t, warnings(b)[0], "WithReplicas: no effect here")
	}
	assert.Empty(t, warnings(service("api").With(from(0)).WithReplicas(6)), "the count is the autoscaler's minimum")
	assert.Empty(t, warnings(service("api").With(func(b *builder) { b.With(from(2)).WithReplicas(6) })), "defaults may hold defaults")
}
