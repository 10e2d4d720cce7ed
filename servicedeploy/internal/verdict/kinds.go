package verdict

import (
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
	// runsOnce says that its outcome stands even if it is then changed or deleted.
	runsOnce bool
	assess   func(*Judge, Snapshot) Assessment
}

// kinds has an entry for each kind of workload. Its rules are in the file of that name, such as job.go.
var kinds = []func(metav1.Object) Workload{
	kind((*Judge).deployment, func(w *appsv1.Deployment) Workload {
		return Workload{Kind: "Deployment", Selector: w.Spec.Selector, template: &w.Spec.Template}
	}),
	kind((*Judge).statefulSet, func(w *appsv1.StatefulSet) Workload {
		return Workload{Kind: "StatefulSet", Selector: w.Spec.Selector, template: &w.Spec.Template}
	}),
	kind((*Judge).daemonSet, func(w *appsv1.DaemonSet) Workload {
		return Workload{Kind: "DaemonSet", Selector: w.Spec.Selector, template: &w.Spec.Template}
	}),
	kind((*Judge).job, func(w *batchv1.Job) Workload {
		return Workload{Kind: "Job", Selector: w.Spec.Selector, template: &w.Spec.Template, runsOnce: true}
	}),
}

func kind[T any](assess func(*Judge, *T, Snapshot) Assessment, describe func(*T) Workload) func(metav1.Object) Workload {
	return func(object metav1.Object) (w Workload) {
		if typed, _ := any(object).(*T); typed != nil {
			w = describe(typed)
			w.assess = func(j *Judge, s Snapshot) Assessment { return assess(j, typed, s) }
		}
		return w
	}
}

// WorkloadOf returns the zero value for anything but a workload.
func WorkloadOf(object metav1.Object) Workload {
	for _, describe := range kinds {
		if w := describe(object); w.Kind != "" {
			return w
		}
	}
	return Workload{}
}
