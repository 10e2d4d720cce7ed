package servicedeploy

import (
	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pautoscalingv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/autoscaling/v2"
	ppolicyv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/policy/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// DeployAsStatefulSet registers the service as a StatefulSet. Each pod has a lasting name, an address under the
// headless Service <name>-headless, and a claim of its own for each WithStorage. A change that Kubernetes cannot
// make in place fails the preview.
//
// A pod has its address even before it is ready. Kubernetes fixes the selector, the headless Service, the way to start
// and the volumes, apart from their size. The error for a change to those has the two commands that make the
// StatefulSet again around its running pods.
//
// These are errors: WithCanary; WithRollingUpdate, since it replaces one pod at a time; WithAutoNaming, since a new
// name would leave the claims behind; and DeleteWithService, since Kubernetes would also delete the data when the set
// is replaced.
//
// Kubernetes waits for ever for a broken pod, even after a fix. So the gate deletes a pod that is not ready and is due
// to be replaced. One that runs the last release that reached all pods may only be restarting, so it gets 20 seconds
// first. Such pods go one at a time, and only while every new pod is ready. None of this happens under WaitByProvider
// or WaitNever.
func (b *ServiceDeployment) DeployAsStatefulSet(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*StatefulSet, error) {
	return deploy(ctx, b, "DeployAsStatefulSet", plan.StatefulSet, newStatefulSet, opts)
}

// DeployAsDaemonSet registers the service as a DaemonSet, which has one pod on each node. Calls about the
// number of pods are errors.
//
// So are WithCanary, WithPDB, Suspended(true) and a single-writer volume.
func (b *ServiceDeployment) DeployAsDaemonSet(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*DaemonSet, error) {
	return deploy(ctx, b, "DeployAsDaemonSet", plan.DaemonSet, newDaemonSet, opts)
}

// WithParallelStart starts and stops the pods of a StatefulSet all at once. By default each waits until the one
// before is ready. A release still replaces one at a time. It cannot change once the StatefulSet exists.
func (b *ServiceDeployment) WithParallelStart() *ServiceDeployment {
	b.model().Ordering.Parallel = true
	return b.only("WithParallelStart", plan.ForStatefulSet)
}

// WithPartition releases only to the pods of a StatefulSet from that number up. The default is 0, which is all.
//
// Lower it in later updates to go on. A rollback goes to the last release that reached all pods.
func (b *ServiceDeployment) WithPartition(first int) *ServiceDeployment {
	b.model().Ordering.Partition = first
	return b.only("WithPartition", plan.ForStatefulSet)
}

// PodHost is Host for the pod of a StatefulSet with that number, from zero, so that its peers can be told of it.
func (b *ServiceDeployment) PodHost(number int) pulumi.StringOutput {
	model := b.model()
	pod.Count(b.problems(), "PodHost", number, 0)
	model.Network.GavePodHost = true
	return b.giveOut(plan.Address{Namespace: model.Pod.Namespace}, func(address plan.Address, name string) string {
		return address.PodHost(name, name+stored.HeadlessSuffix, number)
	})
}

// StatefulSet is a deployed StatefulSet. It is done when its rollout is ready. Kubernetes makes its claims, so
// they are not among the Claims.
type StatefulSet struct {
	Server

	StatefulSet *pappsv1.StatefulSet
	Autoscaler  *pautoscalingv2.HorizontalPodAutoscaler
	PDB         *ppolicyv1.PodDisruptionBudget

	podHost func(number int) pulumi.StringOutput
}

func newStatefulSet(r *engine.Result) *StatefulSet {
	return &StatefulSet{
		Server: newServer(r), podHost: r.PodHost,
		StatefulSet: registered[*pappsv1.StatefulSet](r, plan.WorkloadKey),
		Autoscaler:  registered[*pautoscalingv2.HorizontalPodAutoscaler](r, plan.AutoscalerKey),
		PDB:         registered[*ppolicyv1.PodDisruptionBudget](r, plan.BudgetKey),
	}
}

// PodHost returns the DNS name of the pod with that number, such as db-0.db-headless.shop.svc.cluster.local.
func (s *StatefulSet) PodHost(number int) pulumi.StringOutput {
	if s == nil || s.podHost == nil {
		return pulumi.String("").ToStringOutput()
	}
	return s.podHost(number)
}

// DaemonSet is a deployed DaemonSet. It is done when its pod is ready on every node.
type DaemonSet struct {
	Server

	DaemonSet *pappsv1.DaemonSet
}

func newDaemonSet(r *engine.Result) *DaemonSet {
	return &DaemonSet{Server: newServer(r), DaemonSet: registered[*pappsv1.DaemonSet](r, plan.WorkloadKey)}
}
