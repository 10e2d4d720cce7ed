package plan

import (
	"cmp"
	"slices"

	pautoscalingv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/autoscaling/v2"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// AutoscalerKey is the key of the HorizontalPodAutoscaler.
const AutoscalerKey = "autoscaler"

// Autoscaling bounds the replicas and sets utilization targets. Zero is not set.
type Autoscaling struct {
	MinReplicas, MaxReplicas, CPUPercent, MemoryPercent int
}

// scale returns the replica count of the service when it is not suspended.
func (r *renderer) scale() Scale {
	count := pod.Count(&r.problems, "WithReplicas", ptr.Deref(r.def.Scaling.Replicas, 1), 0)
	scaling := Attached[Autoscaling](r.def)
	if scaling == nil {
		return Scale{Least: count, Most: count}
	}
	least := pod.Count(&r.problems, "WithAutoscaling: MinReplicas", cmp.Or(scaling.MinReplicas, int(count), 1), 1)
	return Scale{Autoscaled: true, Least: least, Most: pod.Count(&r.problems, "WithAutoscaling: MaxReplicas", scaling.MaxReplicas, least)}
}

// replicas is for a kind that has a count. It returns the count to send, and adds what goes with one.
func (r *renderer) replicas(workload *metav1.ObjectMeta, scale Scale) *int32 {
	r.attach(withReplicas)
	if scale.Autoscaled {
		workload.Annotations[stored.AutoscaledAnnotation] = "true"
	}
	if r.def.Workload.Suspended {
		scale = Scale{}
	}
	if r.plan.Workload.Scale = &scale; scale.Autoscaled {
		return nil
	}
	return new(scale.Least)
}

func (Autoscaling) phase() phase { return withReplicas }

func (a Autoscaling) attach(r *renderer) {
	scale := r.scale()
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: r.rules.apiVersion, Kind: string(r.kind), Name: WorkloadName},
		MinReplicas:    &scale.Least,
		MaxReplicas:    scale.Most,
	}
	if a.CPUPercent != 0 {
		spec.Metrics = append(spec.Metrics, r.metric(corev1.ResourceCPU, "CPU", a.CPUPercent))
	}
	if a.MemoryPercent != 0 {
		spec.Metrics = append(spec.Metrics, r.metric(corev1.ResourceMemory, "Memory", a.MemoryPercent))
	}
	if spec.Metrics == nil {
		r.problems.Addf("WithAutoscaling", "there is nothing to scale on; set CPUPercent, MemoryPercent or both")
	}
	r.add(Object{
		Key: AutoscalerKey, Suffix: "-autoscaler", Stage: Companion, After: []string{WorkloadKey}, Construct: typed(pautoscalingv2.NewHorizontalPodAutoscaler),
		Value: &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: r.ownMetadata(nil), Spec: spec}, Ignore: []string{nameField},
		AdoptFrom: []string{
			"kubernetes:autoscaling/v2:HorizontalPodAutoscaler", "kubernetes:autoscaling/v2beta2:HorizontalPodAutoscaler",
			"kubernetes:autoscaling/v2beta1:HorizontalPodAutoscaler", "kubernetes:autoscaling/v1:HorizontalPodAutoscaler",
		},
	})
}

// metric measures the service's own container, so that a sidecar without requests does not blind it.
func (r *renderer) metric(resource corev1.ResourceName, field string, percent int) autoscalingv2.MetricSpec {
	target := autoscalingv2.MetricTarget{
		Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(pod.Count(&r.problems, "WithAutoscaling: "+field+"Percent", percent, 1)),
	}
	containers := pod.Containers(&r.Template.Spec)
	if !slices.ContainsFunc(containers, func(container *corev1.Container) bool {
		// A request that is not set defaults to the limit.
		request, set := container.Resources.Requests[resource]
		if !set {
			request = container.Resources.Limits[resource]
		}
		return container.Name == r.Apps[0] && request.Sign() > 0
	}) {
		r.problems.Addf("WithAutoscaling", "%sPercent is a share of the %s request, and there is none; set %sRequest or %sLimit with WithResources",
			field, resource, field, field)
	}
	if len(containers) == 1 {
		return autoscalingv2.MetricSpec{
			Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: resource, Target: target},
		}
	}
	return autoscalingv2.MetricSpec{
		Type:              autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: resource, Container: r.Apps[0], Target: target},
	}
}
