package library

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

type builder = servicedeploy.ServiceDeployment

// OverQuota is the fault that needs a quota in the namespace.
const OverQuota = "Pods over a quota"

// Fault breaks a service in a way that no peer is measured on.
type Fault struct {
	Name              string
	Reason            rollout.Reason
	LastsUntilTimeout bool
	apply             func(*builder)
}

func unhealthy(b *builder) { b.WithHealthCheck("/absent") }

func unschedulable(b *builder) { b.WithNodeSelector(map[string]string{"absent": "true"}) }

var absent = secrets.Existing(pulumi.String("absent"), "key")

// Faults has the slowest first.
var Faults = []Fault{
	{"Failing probe", rollout.ReasonProbeFailing, true, unhealthy},
	{"No node fits", rollout.ReasonTimeout, true, unschedulable},
	{
		"Failing probe, with `ReadyWithin` 30 s", rollout.ReasonProbeFailing,
		false, func(b *builder) { b.With(unhealthy).ReadyWithin(30 * time.Second) },
	},
	{
		"No node fits, with `ReadyWithin` 30 s", rollout.ReasonUnschedulable, false,
		func(b *builder) { b.With(unschedulable).ReadyWithin(30 * time.Second) },
	},
	{"Missing Secret, as a variable", rollout.ReasonContainerConfig, false, func(b *builder) { b.WithSecret("KEY", absent.Key("key")) }},
	{"Missing Secret, as a file", rollout.ReasonFailedMount, false, func(b *builder) { b.WithSecretFile("/key", absent.Key("key")) }},
	{"Registry that cannot be reached", rollout.ReasonImagePull, false, func(b *builder) {
		b.EditContainer(func(c *corev1.Container) { c.Image = "broken.invalid/app:1" })
	}},
	{OverQuota, rollout.ReasonFailedCreate, false, func(*builder) {}},
	{"Kubelet refuses the pods", rollout.ReasonPodRejected, false, func(b *builder) {
		b.EditPod(func(pod *corev1.PodSpec) {
			pod.SecurityContext.Sysctls = []corev1.Sysctl{{Name: "kernel.msgmax", Value: "1"}}
		})
	}},
	{"Missing command", rollout.ReasonRunContainer, false, func(b *builder) { b.WithCommand("/absent") }},
}
