package servicedeploy

import (
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pautoscalingv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/autoscaling/v2"
	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pnetworkingv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/networking/v1"
	ppolicyv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/policy/v1"
	prbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Gate is a [pulumi.Resource] that is done only once a wait has passed. Depend on it, or use Ready
// in an input, to be held back until then. Its URN is that of the marker that waits, which is the
// child of a service's component.
//
// A node's proxy routes to a new pod a moment after its Service lists it. A resource that depends on the gate waits for
// that too, for up to 1.5 seconds. Code in an ApplyT of Ready does not.
type Gate struct {
	// This is the marker and not the component. The SDK attaches children to a component late, so a dependent could start before them.
	pulumi.CustomResource

	// Ready resolves to true once the wait has passed. A preview does not wait.
	Ready pulumi.BoolOutput
}

func newGate(marker engine.Marker) Gate {
	return Gate{CustomResource: marker.Stash, Ready: marker.Ready}
}

// Workload is what the results of all kinds have in common. A resource that the builder did
// not ask for is nil.
type Workload struct {
	Gate

	// Claims are the claims made by WithStorage, by storage name.
	Claims map[string]pulumi.CustomResource
	// ClaimNames are their names, for another service's Storage.ExistingClaim.
	ClaimNames map[string]pulumi.StringOutput

	ServiceAccount *pcorev1.ServiceAccount
	Role           *prbacv1.Role
	RoleBinding    *prbacv1.RoleBinding
	NetworkPolicy  *pnetworkingv1.NetworkPolicy

	// Others are the resources that have no field of their own, by kind and name, as in "Service/api-external".
	Others map[string]pulumi.CustomResource
}

// registered returns the resource with that key, or nil.
func registered[R pulumi.CustomResource](r *engine.Result, key string) R {
	resource, _ := r.Resources[key].(R)
	return resource
}

func newWorkload(r *engine.Result) Workload {
	w := Workload{
		Gate: newGate(r.Marker), Others: r.Others, Claims: map[string]pulumi.CustomResource{}, ClaimNames: map[string]pulumi.StringOutput{},
		ServiceAccount: registered[*pcorev1.ServiceAccount](r, plan.AccountKey),
		Role:           registered[*prbacv1.Role](r, plan.RoleKey),
		RoleBinding:    registered[*prbacv1.RoleBinding](r, plan.RoleBindingKey),
		NetworkPolicy:  registered[*pnetworkingv1.NetworkPolicy](r, plan.PolicyKey),
	}
	for _, claim := range r.Claims {
		resource := r.Resources[claim.Key()]
		w.Claims[claim.Storage] = resource
		w.ClaimNames[claim.Storage] = resource.URN().ApplyT(func(pulumi.URN) string { return claim.Name }).(pulumi.StringOutput)
	}
	return w
}

// Server is what the results of a Deployment, a StatefulSet and a DaemonSet have in common.
type Server struct {
	Workload

	// URL is the in-cluster address, such as http://api.shop.svc.cluster.local:3000. It is empty
	// for a worker. Using it does not wait for the service.
	URL pulumi.StringOutput
	// Host is the DNS name in the URL, and Address is host:port.
	Host, Address pulumi.StringOutput

	Service   *pcorev1.Service
	Ingress   *pnetworkingv1.Ingress
	HTTPRoute *apiextensions.CustomResource
}

func newServer(r *engine.Result) Server {
	return Server{
		Workload: newWorkload(r), URL: r.URL, Host: r.Host, Address: r.HostPort,
		Service:   registered[*pcorev1.Service](r, plan.ServiceKey),
		Ingress:   registered[*pnetworkingv1.Ingress](r, plan.IngressKey),
		HTTPRoute: registered[*apiextensions.CustomResource](r, plan.RouteKey),
	}
}

// Service is a deployed service. It is done when its rollout is ready.
type Service struct {
	Server

	// Deployment is shared by the members of a monopod.
	Deployment *pappsv1.Deployment
	Autoscaler *pautoscalingv2.HorizontalPodAutoscaler
	PDB        *ppolicyv1.PodDisruptionBudget
}

func newService(r *engine.Result) *Service {
	return &Service{
		Server:     newServer(r),
		Deployment: registered[*pappsv1.Deployment](r, plan.WorkloadKey),
		Autoscaler: registered[*pautoscalingv2.HorizontalPodAutoscaler](r, plan.AutoscalerKey),
		PDB:        registered[*ppolicyv1.PodDisruptionBudget](r, plan.BudgetKey),
	}
}

// Job is a deployed Job. It is done when the Job has completed.
type Job struct {
	Workload

	Job *pbatchv1.Job
}

func newJob(r *engine.Result) *Job {
	return &Job{Workload: newWorkload(r), Job: registered[*pbatchv1.Job](r, plan.WorkloadKey)}
}

// CronJob is a deployed CronJob. It is done when the cluster has accepted it.
type CronJob struct {
	Workload

	CronJob *pbatchv1.CronJob
}

func newCronJob(r *engine.Result) *CronJob {
	return &CronJob{Workload: newWorkload(r), CronJob: registered[*pbatchv1.CronJob](r, plan.WorkloadKey)}
}
