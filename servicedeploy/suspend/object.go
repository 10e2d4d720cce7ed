package suspend

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
)

// object holds the fields that this package reads from a workload of any kind, or from a ReplicaSet.
type object struct {
	Kind     Kind              `json:"kind"`
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas            int32                                                  `json:"replicas"`
		Selector            *metav1.LabelSelector                                  `json:"selector"`
		Suspend             bool                                                   `json:"suspend"`
		PodManagementPolicy appsv1.PodManagementPolicyType                         `json:"podManagementPolicy"`
		ClaimRetention      appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64                    `json:"observedGeneration"`
		Active             []corev1.ObjectReference `json:"active"`
	} `json:"status"`
}

func (o *object) suspended() bool {
	if o.Kind == CronJob {
		return o.Spec.Suspend
	}
	return o.Spec.Replicas == 0
}

// observed reports whether the object's controller has acted on its current spec.
func (o *object) observed() bool {
	return o.Status.ObservedGeneration >= o.Metadata.Generation
}

func (c *Client) objects(w Workload) cluster.Objects[object] {
	return resources[w.Kind].In(c.cluster, w.Namespace)
}
