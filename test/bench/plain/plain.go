// Package plain declares the library's objects with nothing but Pulumi's Kubernetes SDK. The
// benchmarks fail if the two differ in more than the annotations that steer Pulumi.
package plain

import (
	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
)

// TunedKey is the stack config that turns the Service's wait off.
const TunedKey = "tuned"

// Deploy declares the services of s. If tuned, Pulumi waits for the Deployments only.
func Deploy(ctx *pulumi.Context, s scenario.Scenario, tuned bool) error {
	var env []pcorev1.EnvVarInput
	if s.Message != "" {
		env = append(env, pcorev1.EnvVarArgs{Name: pulumi.String("MESSAGE"), Value: pulumi.String(s.Message)})
	}
	ns := pulumi.String(s.Namespace)
	var before []pulumi.Resource
	for _, name := range s.Names() {
		container := Server(name, s.ImageOf(name), s.Command, "/healthz", env...)
		container.Resources = pcorev1.ResourceRequirementsArgs{Limits: pulumi.StringMap{"memory": pulumi.String(s.MemoryLimit)}}
		deployment, err := pappsv1.NewDeployment(ctx, name, DeploymentArgs(ns, name, container), pulumi.DependsOn(before))
		if err != nil {
			return err
		}

		after, annotations := before, pulumi.StringMapInput(nil)
		if tuned {
			annotations = pulumi.StringMap{"pulumi.com/skipAwait": pulumi.String("true")}
		} else if !s.Chained {
			// Many Services that wait before their pods exist could take all of the engine's workers, and stall it.
			after = []pulumi.Resource{deployment}
		}
		service, err := pcorev1.NewService(ctx, name, ServiceArgs(ns, name, annotations), pulumi.DependsOn(after))
		if err != nil {
			return err
		}
		if s.Chained {
			before = []pulumi.Resource{deployment, service}
		}
	}
	return nil
}
