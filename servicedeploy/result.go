package servicedeploy

import (
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	autoscalingv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/autoscaling/v2"
	batchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	networkingv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/networking/v1"
	policyv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/policy/v1"
	rbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/register"
)

// Gate is a [pulumi.Resource] that is done only once a wait has passed. Depend on it, or use Ready
// in an input, to be held back until then. Its URN is that of the marker that waits, which is the
// child of a service's component.
type Gate struct {
	// A component would not do: the SDK attaches its children late, so dependents could slip past.
	pulumi.CustomResource

	// Ready resolves to true once the wait has passed. A preview does not wait.
	Ready pulumi.BoolOutput
}

func newGate(marker gate.Marker) Gate { return Gate{CustomResource: marker.Stash, Ready: marker.Ready} }

// Workload is what a Service, a Job and a CronJob have in common. A resource that the builder did
// not ask for is nil.
type Workload struct {
	Gate

	// Claims are the claims made by WithStorage, by storage name.
	Claims map[string]pulumi.CustomResource
	// ClaimNames are their names, for another service's Storage.ExistingClaim.
	ClaimNames map[string]pulumi.StringOutput

	ServiceAccount *corev1.ServiceAccount
	Role           *rbacv1.Role
	RoleBinding    *rbacv1.RoleBinding
	NetworkPolicy  *networkingv1.NetworkPolicy
}

func newWorkload(r *register.Result) Workload {
	return Workload{
		Gate: newGate(r.Marker), Claims: r.Claims, ClaimNames: r.ClaimNames,
		ServiceAccount: r.ServiceAccount, Role: r.Role, RoleBinding: r.RoleBinding, NetworkPolicy: r.NetworkPolicy,
	}
}

// Service is a deployed service. It is done when its rollout is ready.
type Service struct {
	Workload

	// URL is the in-cluster address, such as http://api.shop.svc.cluster.local:3000. It is empty
	// for a worker. Using it does not wait for the service.
	URL pulumi.StringOutput

	// Deployment is shared by the members of a monopod.
	Deployment *appsv1.Deployment
	Service    *corev1.Service
	Autoscaler *autoscalingv2.HorizontalPodAutoscaler
	PDB        *policyv1.PodDisruptionBudget
	Ingress    *networkingv1.Ingress
	HTTPRoute  *apiextensions.CustomResource
}

func newService(r *register.Result) *Service {
	return &Service{
		Workload: newWorkload(r), URL: r.URL, Deployment: r.Deployment, Service: r.Service,
		Autoscaler: r.Autoscaler, PDB: r.Budget, Ingress: r.Ingress, HTTPRoute: r.Route,
	}
}

// Job is a deployed Job. It is done when the Job has completed.
type Job struct {
	Workload

	Job *batchv1.Job
}

// CronJob is a deployed CronJob. It is done when the cluster has accepted it.
type CronJob struct {
	Workload

	CronJob *batchv1.CronJob
}
