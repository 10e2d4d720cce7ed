package verdict

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload is what all kinds of workload have in common.
type Workload struct {
	Kind     string
	Selector *metav1.LabelSelector
	template *corev1.PodTemplateSpec
	assess   func(*Judge, Snapshot) Assessment
}

// WorkloadOf returns the zero value for anything but a workload. A kind's rules are in the file of that name, such as job.go.
func WorkloadOf(object metav1.Object) Workload {
	if value := reflect.ValueOf(object); value.Kind() == reflect.Pointer && value.IsNil() {
		return Workload{}
	}
	switch w := object.(type) {
	case *appsv1.Deployment:
		return Workload{"Deployment", w.Spec.Selector, &w.Spec.Template, (*Judge).deployment}
	case *appsv1.StatefulSet:
		return Workload{"StatefulSet", w.Spec.Selector, &w.Spec.Template, (*Judge).statefulSet}
	case *appsv1.DaemonSet:
		return Workload{"DaemonSet", w.Spec.Selector, &w.Spec.Template, (*Judge).daemonSet}
	case *batchv1.Job:
		return Workload{"Job", w.Spec.Selector, &w.Spec.Template, (*Judge).job}
	default:
		return Workload{}
	}
}
