package servicedeploy

import (
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// WithSidecar adds a container that runs beside the main one. In a Job or CronJob it becomes a
// native sidecar, so that the Job can finish.
func (b *ServiceDeployment) WithSidecar(container *podbuilder.Container) *ServiceDeployment {
	b.pod().WithSidecar(container)
	return b
}

// WithNativeSidecar adds a container that starts in order with the init containers, and stops
// after the main one.
func (b *ServiceDeployment) WithNativeSidecar(container *podbuilder.Container) *ServiceDeployment {
	b.pod().WithNativeSidecar(container)
	return b
}

// WithInitContainer adds a container that must finish before the next one starts.
func (b *ServiceDeployment) WithInitContainer(container *podbuilder.Container) *ServiceDeployment {
	b.pod().WithInitContainer(container)
	return b
}

// WithImagePullSecret adds a registry login to pull images with.
func (b *ServiceDeployment) WithImagePullSecret(secret secrets.Source) *ServiceDeployment {
	b.pod().WithImagePullSecret(secret)
	return b
}

// WithTerminationGrace sets how long a pod has to stop, drain delay included. The default is 60 seconds.
func (b *ServiceDeployment) WithTerminationGrace(grace time.Duration) *ServiceDeployment {
	b.pod().WithTerminationGrace(grace)
	return b
}

// WithPriorityClass gives the pods the priority of a PriorityClass that exists already.
func (b *ServiceDeployment) WithPriorityClass(name pulumi.StringInput) *ServiceDeployment {
	b.pod().WithPriorityClass(name)
	return b
}

// WithoutServiceLinks keeps Kubernetes from setting variables such as DB_PORT=tcp://... for each Service in
// the namespace.
//
// A Service named metrics sets METRICS_PORT in that form, and can crash a neighbour that expects a number. The preview
// warns of such a clash between two services of one program.
func (b *ServiceDeployment) WithoutServiceLinks() *ServiceDeployment {
	b.pod().WithoutServiceLinks()
	return b
}

// WithFileMode sets the mode, such as 0o440, of the files from Secrets and ConfigMaps. The default is 0o644.
func (b *ServiceDeployment) WithFileMode(mode int) *ServiceDeployment {
	b.pod().WithFileMode(mode)
	return b
}

// WithNodeSelector adds labels that a node must have to run the service.
func (b *ServiceDeployment) WithNodeSelector(labels map[string]string) *ServiceDeployment {
	b.pod().WithNodeSelector(labels)
	return b
}

// WithTolerations adds taints that the pods tolerate.
func (b *ServiceDeployment) WithTolerations(tolerations ...corev1.Toleration) *ServiceDeployment {
	b.pod().WithTolerations(tolerations...)
	return b
}

// SpreadOverNodes prefers to put replicas on different nodes: maxSkew 1, ScheduleAnyway.
func (b *ServiceDeployment) SpreadOverNodes() *ServiceDeployment {
	b.model().Placement.SpreadKeys = append(slices.Clip(b.model().Placement.SpreadKeys), corev1.LabelHostname)
	return b.only("SpreadOverNodes", plan.ForRunning)
}

// SpreadOverZones prefers to put replicas in different zones: maxSkew 1, ScheduleAnyway.
func (b *ServiceDeployment) SpreadOverZones() *ServiceDeployment {
	b.model().Placement.SpreadKeys = append(slices.Clip(b.model().Placement.SpreadKeys), corev1.LabelTopologyZone)
	return b.only("SpreadOverZones", plan.ForRunning)
}

// OnSameNodeAs runs the pods only on a node that runs the named service of this namespace, for
// example to share its single-writer volume.
func (b *ServiceDeployment) OnSameNodeAs(service string) *ServiceDeployment {
	b.model().Placement.SameNodeAs = append(slices.Clip(b.model().Placement.SameNodeAs), service)
	return b
}

// NotOnSameNodeAs keeps the pods off every node that runs the named service of this namespace. With the
// service's own name, each of its replicas needs a node of its own.
func (b *ServiceDeployment) NotOnSameNodeAs(service string) *ServiceDeployment {
	b.model().Placement.NotSameNodeAs = append(slices.Clip(b.model().Placement.NotSameNodeAs), service)
	return b
}

// EditPod changes any field of the pod, after every other call has had its effect.
//
// The result is validated as far as the builder's own fields go. The Service follows a port that an edit renames or
// renumbers, and the autoscaler follows a renamed container. An edit that leaves anything else pointing at what is
// gone, such as a probe, PORT or a mount, is an error.
func (b *ServiceDeployment) EditPod(edit func(*corev1.PodSpec)) *ServiceDeployment {
	b.pod().EditPod(edit)
	return b
}

// Placeholder returns text that stands for value in a string field set by one of this service's
// edits. Call it before the edit runs, not inside it.
func (b *ServiceDeployment) Placeholder(value pulumi.StringInput) string {
	return b.pod().Placeholder(value)
}
