package servicedeploy_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func asMonopod(members ...*builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		return errorOf(servicedeploy.NewGroup("all", members...).AsMonopod(true).Deploy(ctx))
	}
}

func TestTheServiceFollowsAnEditedPort(t *testing.T) {
	renamed := service("api").EditContainer(func(c *corev1.Container) { c.Ports[0].Name = "grpc" })
	renumbered := service("api").WithEnv("PORT", pulumi.String("8080")).
		EditContainer(func(c *corev1.Container) { c.Ports[0].ContainerPort = 8080 })
	for name, test := range map[string]struct {
		program pulumi.RunFunc
		want    intstr.IntOrString
	}{
		"renamed":                {deploying(renamed), intstr.FromInt32(3000)},
		"renamed in a monopod":   {asMonopod(renamed), intstr.FromInt32(3000)},
		"renumbered":             {deploying(renumbered), intstr.FromString("http")},
		"renumbered and adopted": {deploying(renumbered.Clone().AdoptExisting()), intstr.FromInt32(8080)},
	} {
		assert.Equal(t, test.want, deploytest.Get[corev1.Service](t, deploytest.Run(t, test.program), "api").Spec.Ports[0].TargetPort, name)
	}
}

func TestTheAutoscalerAndTheSettleTimeFollowARenamedContainer(t *testing.T) {
	renamed := service("api").WithSidecar(container("proxy")).EditContainer(func(c *corev1.Container) { c.Name = "app" })
	stack := deploytest.Run(t, deploying(renamed.Clone().WithResources(podbuilder.Resources{CPURequest: "1"}).
		WithAutoscaling(servicedeploy.Autoscaling{MaxReplicas: 2, CPUPercent: 50})))
	assert.Equal(t, "app", deploytest.All[autoscalingv2.HorizontalPodAutoscaler](t, stack)[0].Spec.Metrics[0].ContainerResource.Container)
	assert.EqualValues(t, 5, deploytest.Get[appsv1.Deployment](t, stack, "api").Spec.MinReadySeconds)
	assert.EqualValues(t, 5, deploytest.Get[appsv1.Deployment](t, deploytest.Run(t, asMonopod(renamed)), "all").Spec.MinReadySeconds)
}

func TestAnEditThatLeavesAReferenceBehindIsRefused(t *testing.T) {
	edited := func(b *builder, edit func(*corev1.Container)) pulumi.RunFunc { return deploying(b.EditContainer(edit)) }
	renumber := func(c *corev1.Container) { c.Ports[len(c.Ports)-1].ContainerPort = 8080 }
	requireRefused(t, map[string]misuse{
		"port removed": {edited(service("api"), func(c *corev1.Container) { c.Ports = nil }), `the Service targets the port "http" (3000)`},
		"variable":     {edited(service("api"), renumber), "is no longer 3000, and the variable PORT still is"},
		"probe": {
			edited(service("api").WithEnv("PORT", pulumi.String("8080")).WithHealthCheck("/"), renumber), "a probe's port still is",
		},
		"scrape": {edited(service("api").WithMetrics(), renumber), "the port that Prometheus scrapes still is"},
		"named probe": {edited(service("api").WithHealthCheck("/"),
			func(c *corev1.Container) { c.ReadinessProbe.HTTPGet.Port = intstr.FromString("web") }),
			`asks the port "web"`},
		"container": {edited(service("api"), func(c *corev1.Container) {
			c.Env[0].ValueFrom = &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{ContainerName: "gone",
				Resource: "limits.cpu"}}
		}), `reads the container "gone"`},
		"device": {edited(service("api"), func(c *corev1.Container) { c.VolumeDevices = []corev1.VolumeDevice{{Name: "disk"}} }),
			`the device "disk"`},
		"volume": {deploying(service("api").WithVolume(podbuilder.EmptyDir("a")).WithMount("a", "/a").
			EditPod(func(p *corev1.PodSpec) { p.Volumes[0].Name = "b" })), `no volume is named "a"`},
	})
}
