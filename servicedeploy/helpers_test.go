package servicedeploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

const (
	image = pulumi.String("example.com/app:1")
	shop  = pulumi.String("shop")
)

type builder = servicedeploy.ServiceDeployment

func service(name string) *builder { return servicedeploy.New(name, image).InNamespace(shop) }

func container(name string) *podbuilder.Container { return podbuilder.NewContainer(name, image) }

func errorOf[T any](_ T, err error) error { return err }

func deploying(b *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(b.Deploy(ctx)) }
}

func asStatefulSet(b *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(b.DeployAsStatefulSet(ctx)) }
}

func asDaemonSet(b *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(b.DeployAsDaemonSet(ctx)) }
}

func asJob(b *builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error { return errorOf(b.DeployAsJob(ctx)) }
}

func asCronJob(b *builder, cron, timeZone string) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		return errorOf(b.DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: cron, TimeZone: timeZone}))
	}
}

// deployed returns the one Deployment that b makes.
func deployed(t *testing.T, b *builder) *appsv1.Deployment {
	t.Helper()
	all := deploytest.All[appsv1.Deployment](t, deploytest.Run(t, deploying(b)))
	require.Len(t, all, 1)
	return all[0]
}

func env(c corev1.Container) map[string]string {
	values := map[string]string{}
	for _, variable := range c.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			values[variable.Name] = variable.Value
		case from.FieldRef != nil:
			values[variable.Name] = "field " + from.FieldRef.FieldPath
		case from.SecretKeyRef != nil:
			values[variable.Name] = "secret " + from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key
		}
	}
	return values
}

func names(containers []corev1.Container) []string {
	var all []string
	for _, c := range containers {
		all = append(all, c.Name)
	}
	return all
}

// short turns a URN into a form such as "Deployment api".
func short(urn string) string {
	parts := strings.Split(urn, "::")
	return parts[2][strings.LastIndex(parts[2], ":")+1:] + " " + parts[3]
}

// dependencies maps the short form of each resource to those of its direct dependencies.
func dependencies(stack *deploytest.Stack) map[string][]string {
	all := map[string][]string{}
	for _, resource := range stack.Resources() {
		all[short(resource.URN)] = []string{}
		for _, urn := range resource.Dependencies {
			all[short(resource.URN)] = append(all[short(resource.URN)], short(urn))
		}
		slices.Sort(all[short(resource.URN)])
	}
	return all
}
