package podbuilder_test

import (
	"testing"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestServiceSpecSelectsThePodAndItsListeners(t *testing.T) {
	named := func(name string) *podbuilder.Container { return podbuilder.NewContainer(name, pulumi.String("app")) }
	cache := podbuilder.New("cache").WithInitContainer(named("setup").WithPort("setup", 1)).WithContainer(named("server"))
	_, err := cache.ServiceSpec()
	require.ErrorContains(t, err, "no container has a named port")

	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		spec, err := cache.WithSidecar(named("dns").WithUDPPort("dns", 53)).ServiceSpec()
		require.NoError(t, err)
		_, err = pcorev1.NewService(ctx, "cache", &pcorev1.ServiceArgs{Spec: spec})
		return err
	})
	assert.Equal(t, corev1.ServiceSpec{
		Selector: map[string]string{"app": "cache"},
		Ports:    []corev1.ServicePort{{Name: "dns", Protocol: "UDP", Port: 53, TargetPort: intstr.FromString("dns")}},
	}, deploytest.Get[corev1.Service](t, stack, "cache").Spec)
}

func TestHardeningWithAnotherUserAndAToken(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		template, err := podbuilder.New("cache").WithHardening().WithUser(999).WithAPIToken().
			WithContainer(podbuilder.NewContainer("server", pulumi.String("app"))).Template()
		require.NoError(t, err)
		_, err = pcorev1.NewPodTemplate(ctx, "cache", &pcorev1.PodTemplateArgs{Template: template})
		return err
	})
	spec := deploytest.Get[corev1.PodTemplate](t, stack, "cache").Template.Spec
	assert.True(t, *spec.AutomountServiceAccountToken)
	assert.True(t, *spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
	assert.EqualValues(t, 999, *spec.Containers[0].SecurityContext.RunAsUser)
}
