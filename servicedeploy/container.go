package servicedeploy

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// WithCommand replaces the image's entrypoint. No shell is involved.
func (b *ServiceDeployment) WithCommand(command ...string) *ServiceDeployment {
	b.main().WithCommand(command...)
	return b
}

// WithArgs replaces the arguments to the entrypoint.
func (b *ServiceDeployment) WithArgs(args ...pulumi.StringInput) *ServiceDeployment {
	b.main().WithArgs(args...)
	return b
}

// WithPullPolicy sets when the main container's image is pulled. The default is Always.
func (b *ServiceDeployment) WithPullPolicy(policy corev1.PullPolicy) *ServiceDeployment {
	b.main().WithPullPolicy(policy)
	return b
}

// WithResources replaces the main container's requests and limits.
func (b *ServiceDeployment) WithResources(resources podbuilder.Resources) *ServiceDeployment {
	b.main().WithResources(resources)
	return b
}

// WithLivenessProbe restarts the main container when probe fails.
func (b *ServiceDeployment) WithLivenessProbe(probe podbuilder.Probe) *ServiceDeployment {
	b.main().WithLivenessProbe(probe)
	return b.only("WithLivenessProbe", plan.ForRunning)
}

// WithReadinessProbe sends a pod traffic only while probe passes. Without one, a new pod counts
// once it has stayed up for five seconds.
func (b *ServiceDeployment) WithReadinessProbe(probe podbuilder.Probe) *ServiceDeployment {
	b.main().WithReadinessProbe(probe)
	return b.only("WithReadinessProbe", plan.ForRunning)
}

// WithStartupProbe holds the other probes back until probe passes, and restarts the main
// container if it never does.
func (b *ServiceDeployment) WithStartupProbe(probe podbuilder.Probe) *ServiceDeployment {
	b.main().WithStartupProbe(probe)
	return b.only("WithStartupProbe", plan.ForRunning)
}

// WithHealthCheck sets all three probes to a GET of path. A pod is ready within about two seconds
// of answering, and has five minutes to start.
func (b *ServiceDeployment) WithHealthCheck(path string) *ServiceDeployment {
	b.main().WithHealthCheck(path)
	return b.only("WithHealthCheck", plan.ForRunning)
}

// WithProbePort sends probes to port. The default is the service's own port. One that the pod does
// not use otherwise is in the variable PROBE_PORT, and the Service does not expose it.
func (b *ServiceDeployment) WithProbePort(port int) *ServiceDeployment {
	b.model().Network.ProbePort = &port
	return b.only("WithProbePort", plan.ForRunning)
}

// WithCapabilities adds Linux capabilities, such as "NET_BIND_SERVICE", to the main container, also under WithHardening.
func (b *ServiceDeployment) WithCapabilities(capabilities ...corev1.Capability) *ServiceDeployment {
	b.main().WithCapabilities(capabilities...)
	return b
}

// WithPostStart runs command, without a shell, as soon as the main container has started.
func (b *ServiceDeployment) WithPostStart(command ...string) *ServiceDeployment {
	b.main().WithPostStart(command...)
	return b
}

// WithPreStop runs command, without a shell, before the main container is told to stop. It takes the
// place of that container's drain delay, so it should last some seconds.
func (b *ServiceDeployment) WithPreStop(command ...string) *ServiceDeployment {
	b.main().WithPreStop(command...)
	return b
}

// EditContainer changes any field of the main container, after every other call has had its
// effect. To put an output in a field, use [ServiceDeployment.Placeholder].
func (b *ServiceDeployment) EditContainer(edit func(*corev1.Container)) *ServiceDeployment {
	b.main().EditContainer(edit)
	return b
}
