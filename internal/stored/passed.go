package stored

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Passed is the last release that passed. It names the pods' template and does not copy it, since that may hold a secret.
type Passed struct {
	// Workload is the UID of the one that owns Revision, which names a ReplicaSet or a ControllerRevision.
	Workload types.UID `json:"workload"`
	Revision string    `json:"revision"`
	// Ports are by the name of each Service that led to the pods.
	Ports map[string][]corev1.ServicePort `json:"ports,omitempty"`
}
