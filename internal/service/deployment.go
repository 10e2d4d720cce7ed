package service

import (
	"cmp"
	"math"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// progressDeadline is the default of a Deployment's progressDeadlineSeconds.
const progressDeadline = 10 * time.Minute

// RenderDeployment plans the service as a Deployment of its own.
func RenderDeployment(definition *Definition) (*Plan, problem.List) {
	r := newRenderer(definition)
	template := r.serving()
	r.addDeployment(template, map[string]bool{r.mainContainer: true})
	r.addNetwork(template.Spec)
	return r.plan, r.problems
}

// serving checks the names and renders the pod of a service that keeps running.
func (r *renderer) serving() corev1.PodTemplateSpec {
	kind := "Service"
	if r.Worker {
		kind = "Deployment"
	}
	r.checkNames(kind, validation.DNS1123LabelMaxLength, r.AutoName)
	return r.template(false)
}

func (r *renderer) addDeployment(template corev1.PodTemplateSpec, apps map[string]bool) {
	least := pod.Count(&r.problems, "WithReplicas", ptr.Deref(r.Replicas, 1), 0)
	most := least
	if r.Autoscaling != nil {
		least, most = r.addAutoscaler(least, &template.Spec)
	}
	deployment := &appsv1.Deployment{
		ObjectMeta: r.ownMetadata(r.workloadAnnotations()),
		Spec:       pod.DeploymentSpec(r.Name(), template, least, apps),
	}
	deployment.Labels[labels.App] = r.Name()
	deployment.Labels[labels.Monopod] = strconv.FormatBool(r.plan.Owners != nil)
	if r.Autoscaling != nil {
		deployment.Annotations[labels.Autoscaled] = "true"
		deployment.Spec.Replicas = nil
	}
	if r.Suspended {
		deployment.Spec.Replicas = new(int32(0))
	}
	if r.Timeout > progressDeadline {
		deployment.Spec.ProgressDeadlineSeconds = new(int32(min(math.Ceil(r.Timeout.Seconds()), math.MaxInt32)))
	}
	r.setStrategy(&deployment.Spec, most)
	r.plan.Deployment = deployment
	r.addBudget(least)
}

func (r *renderer) setStrategy(spec *appsv1.DeploymentSpec, mostReplicas int32) {
	recreate := r.Strategy != nil && r.Strategy.Recreate
	if r.Strategy != nil && !recreate {
		const call = "WithRollingUpdate"
		surge, unavailable := pod.Count(&r.problems, call, r.Strategy.MaxSurge, 0), pod.Count(&r.problems, call, r.Strategy.MaxUnavailable, 0)
		if r.Strategy.MaxSurge == 0 && r.Strategy.MaxUnavailable == 0 {
			r.problems.Addf(call, "with no surge and none unavailable, no pod could ever be replaced; raise one of them")
		}
		spec.Strategy = pod.RollingUpdate(surge, unavailable)
	}
	if storage := r.singleWriter(); storage != nil {
		if mostReplicas > 1 {
			r.problems.Addf("WithStorage", "volume %q is %s, and the service may have %d replicas; run one replica, or use ReadWriteMany",
				storage.Name, storage.AccessMode, mostReplicas)
		}
		if r.Strategy != nil && !recreate {
			r.warnf("WithRollingUpdate is ignored, because volume %q has a single writer", storage.Name)
		}
		recreate = true
	}
	if recreate {
		spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
}

func (r *renderer) addAutoscaler(replicas int32, spec *corev1.PodSpec) (least, most int32) {
	const call = "WithAutoscaling"
	scaling := r.Autoscaling
	least = pod.Count(&r.problems, call+": MinReplicas", cmp.Or(scaling.MinReplicas, int(replicas), 1), 1)
	most = pod.Count(&r.problems, call+": MaxReplicas", scaling.MaxReplicas, least)
	if scaling.CPUPercent == 0 && scaling.MemoryPercent == 0 {
		r.problems.Addf(call, "there is nothing to scale on; set CPUPercent, MemoryPercent or both")
	}
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: r.ownMetadata(),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: DeploymentName},
			MinReplicas:    &least,
			MaxReplicas:    most,
		},
	}
	for _, target := range []struct {
		resource corev1.ResourceName
		field    string
		percent  int
	}{{corev1.ResourceCPU, "CPU", scaling.CPUPercent}, {corev1.ResourceMemory, "Memory", scaling.MemoryPercent}} {
		if target.percent != 0 {
			percent := pod.Count(&r.problems, call+": "+target.field+"Percent", target.percent, 1)
			autoscaler.Spec.Metrics = append(autoscaler.Spec.Metrics, r.metric(spec, target.resource, target.field, percent))
		}
	}
	r.plan.Autoscaler = autoscaler
	return least, most
}

// metric measures the service's own container, so that a sidecar without requests does not blind it.
func (r *renderer) metric(spec *corev1.PodSpec, resource corev1.ResourceName, field string, percent int32) autoscalingv2.MetricSpec {
	measured := false
	containers := pod.Containers(spec)
	for _, container := range containers {
		if container.Name == r.mainContainer {
			// A request that is not set defaults to the limit.
			request, set := container.Resources.Requests[resource]
			if !set {
				request = container.Resources.Limits[resource]
			}
			measured = request.Sign() > 0
		}
	}
	if !measured {
		r.problems.Addf("WithAutoscaling", "%sPercent is a share of the %s request, and there is none; set %sRequest or %sLimit with WithResources",
			field, resource, field, field)
	}
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent}
	if len(containers) == 1 {
		return autoscalingv2.MetricSpec{
			Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: resource, Target: target},
		}
	}
	return autoscalingv2.MetricSpec{
		Type:              autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: resource, Container: r.mainContainer, Target: target},
	}
}

func (r *renderer) addBudget(replicas int32) {
	if r.Budget == nil {
		return
	}
	spec := policyv1.PodDisruptionBudgetSpec{
		Selector:       &metav1.LabelSelector{MatchLabels: labels.Selector(r.Name())},
		MaxUnavailable: new(intstr.FromInt32(1)),
		// By default, pods that are down use up the budget and can never be evicted themselves.
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}
	if r.Budget.MinAvailable != nil {
		available := pod.Count(&r.problems, "WithPDBMinAvailable", *r.Budget.MinAvailable, 1)
		if available >= replicas {
			r.warnf("WithPDBMinAvailable(%d) with %d replicas blocks every node drain; add a replica, or use WithPDB", available, replicas)
		}
		spec.MaxUnavailable, spec.MinAvailable = nil, new(intstr.FromInt32(available))
	}
	r.plan.Budget = &policyv1.PodDisruptionBudget{ObjectMeta: r.ownMetadata(), Spec: spec}
}
