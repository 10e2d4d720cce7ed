package workload

import (
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Revision is one pod template in a workload's history: a ReplicaSet, or a ControllerRevision.
type Revision struct {
	metav1.ObjectMeta
	// Template is untyped, so that it keeps the fields of a newer Kubernetes.
	Template session.Tree
	// Current says that it is the workload's own template.
	Current bool
	made    func(*corev1.Pod) bool
}

// Among returns the pods that run the revision.
func (r Revision) Among(pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !r.made(&pod) })
}

// Revisions returns the history of a live workload that keeps running.
func (w *Workload) Revisions(ctx context.Context, s session.Session) (revisions []Revision, _ error) {
	trees, err := cluster.Resource[session.Tree](w.kind().revisions.GVR()).In(s.Cluster, w.Namespace).List(ctx, w.Spec.Selector.MatchLabels)
	for _, tree := range trees {
		object, failure := session.Decode[session.Object](tree)
		if err = errors.Join(err, failure); !metav1.IsControlledBy(object, w) {
			continue
		}
		r := Revision{ObjectMeta: object.ObjectMeta}
		if w.Is(rollout.KindDeployment) {
			r.Template, _ = session.Field(tree, session.TemplatePath).(session.Tree)
			unstructured.RemoveNestedField(r.Template, "metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey)
			r.made = func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, object) }
		} else {
			r.Template, _ = session.Field(tree, "/data"+session.TemplatePath).(session.Tree)
			delete(r.Template, "$patch")
			r.made = func(pod *corev1.Pod) bool {
				// A StatefulSet's pod has the revision's name there, and a DaemonSet's only its end.
				hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
				return metav1.IsControlledBy(pod, w) && (hash == object.Name || hash != "" && strings.HasSuffix(object.Name, "-"+hash))
			}
		}
		r.Current = w.Runs(r.Template)
		revisions = append(revisions, r)
	}
	return revisions, err
}

// Template decodes a pod template.
func Template(tree session.Tree) (*corev1.PodTemplateSpec, error) {
	// Wrapped, because Decode would give it a namespace.
	typed, err := session.Decode[struct{ Template corev1.PodTemplateSpec }](session.Tree{"template": tree})
	return &typed.Template, err
}

// Runs reports whether template is the workload's own.
func (w *Workload) Runs(template session.Tree) bool { return SameTemplate(w.PodTree(), template) }

// SameTemplate compares two templates that the server has filled in.
func SameTemplate(a, b session.Tree) bool {
	typedA, errA := Template(a)
	typedB, errB := Template(b)
	return errA == nil && errB == nil && equality.Semantic.DeepEqual(typedA, typedB)
}

// KeepingRestart returns a copy of template with the mark of the workload's last `kubectl rollout restart`.
// Without that, the same pods would count as another revision.
func (w *Workload) KeepingRestart(template session.Tree) session.Tree {
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	template = runtime.DeepCopyJSON(template)
	if at := w.Spec.Template.Annotations[restartedAt]; at != "" {
		_ = unstructured.SetNestedField(template, at, "metadata", "annotations", restartedAt) // Its metadata is an object.
	}
	return template
}

// PodHasOtherAuthors reports whether anyone but the provider has set a field of a live workload's template. A restart
// does not count.
func (w *Workload) PodHasOtherAuthors() bool {
	return slices.ContainsFunc(w.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return !strings.HasPrefix(entry.Manager, session.Creator) && entry.Manager != "kubectl-rollout" &&
			entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:template"`)
	})
}

// PodTree is the workload's template, with the fields of a newer Kubernetes.
func (w *Workload) PodTree() session.Tree {
	template, _ := session.Field(w.Tree, session.TemplatePath).(session.Tree)
	return template
}
