package podbuilder_test

import (
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

type (
	text = pulumi.String
	pod  = podbuilder.Pod
)

func container(name string) *podbuilder.Container {
	return podbuilder.NewContainer(name, text("app:1"))
}

func app() *podbuilder.Container { return container("app") }

func podOf(main *podbuilder.Container) *pod { return podbuilder.New("app").WithContainer(main) }

func secretOutput(value string) pulumi.StringOutput {
	return pulumi.ToSecret(value).(pulumi.StringOutput)
}

// registering returns a program that registers the pod as the PodTemplate "pod".
func registering(describe func(*pulumi.Context) *pod) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		template, err := describe(ctx).Template()
		if err == nil {
			_, err = pcorev1.NewPodTemplate(ctx, "pod", &pcorev1.PodTemplateArgs{Template: template})
		}
		return err
	}
}

func just(p *pod) func(*pulumi.Context) *pod { return func(*pulumi.Context) *pod { return p } }

// rendered takes less than a testing.TB, so that property tests can call it.
func rendered(t require.TestingT, p *pod, options ...deploytest.Option) corev1.PodTemplateSpec {
	stack, err := deploytest.Try(registering(just(p)), options...)
	require.NoError(t, err)
	var object corev1.PodTemplate
	require.NoError(t, yaml.UnmarshalStrict([]byte(stack.YAML()), &object))
	return object.Template
}
