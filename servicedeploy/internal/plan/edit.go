package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// Edits are the functions of the Edit calls, which change a finished object. Those for another kind have no effect.
type Edits struct {
	Service     []func(*corev1.Service)
	Deployment  []func(*appsv1.Deployment)
	StatefulSet []func(*appsv1.StatefulSet)
	DaemonSet   []func(*appsv1.DaemonSet)
	Job         []func(*batchv1.JobSpec)
	CronJob     []func(*batchv1.CronJob)
}

// reserved is a field that an edit must not change, because the library relies on it. Its path has dots.
type reserved struct{ path, fix string }

const (
	leaveIt = "leave it as it is"
	editPod = "use EditPod, WithLabels or WithPodAnnotations"
)

var reservedMetadata = []reserved{
	{"metadata.name", leaveIt}, {"metadata.generateName", "use WithAutoNaming"},
	{"metadata.namespace", "use InNamespace"}, {"status", leaveIt},
}

// edit applies edits to value, and reports whether the result is valid. A is the Pulumi SDK's argument type for T.
func edit[A, T any](r *renderer, call string, value *T, edits []func(*T), fields ...reserved) bool {
	if len(edits) == 0 {
		return true
	}
	before, problems := outputs.Tree(value).(map[string]any), len(r.problems)
	// One copy keeps the edits from changing the definition. The other keeps the user's maps and slices out of the plan.
	*value = *any(value).(interface{ DeepCopy() *T }).DeepCopy()
	for _, change := range edits {
		change(value)
	}
	*value = *any(value).(interface{ DeepCopy() *T }).DeepCopy()
	after := outputs.Tree(value).(map[string]any)
	for _, field := range slices.Concat(reservedMetadata, fields) {
		path := strings.Split(field.path, ".")
		was, _, _ := unstructured.NestedFieldNoCopy(before, path...)
		if is, _, _ := unstructured.NestedFieldNoCopy(after, path...); !reflect.DeepEqual(was, is) {
			r.problems.Addf(call, "it changes %s, which the library relies on; %s", field.path, field.fix)
		}
	}
	if object, ok := any(value).(metav1.Object); ok {
		object.SetLabels(r.editedEntries(call, before, "labels", object.GetLabels()))
		object.SetAnnotations(r.editedEntries(call, before, "annotations", object.GetAnnotations()))
		pod.CheckLabels(&r.problems, call, object.GetLabels())
		pod.CheckAnnotations(&r.problems, call, object.GetAnnotations())
	}
	if _, err := outputs.Args[A](converter, r.plan.Outputs, value); err != nil && len(r.problems) == problems {
		r.problems.Addf(call, "%v", err)
	}
	return len(r.problems) == problems
}

// editedEntries returns the labels or annotations from before an edit, and those that it has added.
func (r *renderer) editedEntries(call string, before map[string]any, field string, edited map[string]string) map[string]string {
	entries, _, _ := unstructured.NestedStringMap(before, "metadata", field)
	entries = pod.Union(entries)
	for _, key := range slices.Sorted(maps.Keys(edited)) {
		switch was, set := entries[key]; {
		case set && was != edited[key]:
			r.problems.Addf(call, "it changes %q, and an edit may only add %s; change it where it is set", key, field)
		case !set && outputs.Known(edited[key]):
			entries[key] = edited[key]
		case !set:
			entries[key], _ = r.plan.Outputs.PublicText(&r.problems, call, r.plan.Outputs.Input(edited[key]))
		}
	}
	return entries
}

// editWorkload is edit for a kind that keeps running.
func editWorkload[A, T any](r *renderer, value *T, edits []func(*T)) bool {
	call := "Edit" + string(r.kind)
	usable := edit[A](r, call, value, edits, reserved{"spec.selector", leaveIt}, reserved{"spec.template", editPod},
		reserved{"spec.replicas", "use WithReplicas or WithExternalScaling"})
	added := maps.Clone(any(value).(metav1.Object).GetAnnotations())
	maps.DeleteFunc(added, func(key, _ string) bool { _, checked := r.def.Workload.Annotations[key]; return checked })
	r.checkGateAnnotations(call, added)
	return usable
}
