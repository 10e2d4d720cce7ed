package syncer

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
)

var provisioningWords = []string{"Pending", "Creating", "Provisioning"}

// provisioning says why obj's own controller is not done with it, or returns "".
// A broken object is not provisioning: it may be the one that needs a sync most.
func provisioning(obj *unstructured.Unstructured) string {
	isDeployment := obj.GetAPIVersion() == "apps/v1" && obj.GetKind() == "Deployment"
	observed, reported, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	if (reported || isDeployment) && observed < obj.GetGeneration() {
		return "its controller has not seen the current generation"
	}
	if phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase"); slices.Contains(provisioningWords, phase) {
		return "its phase is " + phase
	}
	for _, c := range syncstatus.OtherConditions(obj) {
		isTrue := c.Status == metav1.ConditionTrue
		switch {
		case c.Type == "Ready" && !isTrue && slices.Contains(provisioningWords, c.Reason),
			c.Type == "Reconciling" && isTrue,
			c.Type == "Progressing" && isTrue && isDeployment && c.Reason != "NewReplicaSetAvailable":
			return fmt.Sprintf("it is provisioning: %s is %s (%s)", c.Type, c.Status, c.Reason)
		}
	}
	return ""
}
