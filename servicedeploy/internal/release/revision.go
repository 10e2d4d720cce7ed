package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// revision is one pod template in a workload's history: a ReplicaSet, or a ControllerRevision.
type revision struct {
	metav1.ObjectMeta
	// template is untyped, so that it keeps the fields of a newer Kubernetes.
	template Tree
	// current says that it is the workload's own template.
	current bool
	made    func(*corev1.Pod) bool
}

func revisionsOf(ctx context.Context, s Session, w *Workload) (revisions []revision, err error) {
	trees, err := cluster.Resource[Tree](resources[w.Kind].revisions.GVR()).In(s.Cluster, w.Metadata.Namespace).List(ctx, w.Spec.Selector.MatchLabels)
	if err != nil {
		return nil, err
	}
	read := readControllerRevisions
	if w.Kind == rollout.KindDeployment {
		read = readReplicaSets
	}
	return read(w, slices.DeleteFunc(trees, func(tree Tree) bool {
		return !metav1.IsControlledBy(&unstructured.Unstructured{Object: tree}, &w.Metadata)
	}))
}

func readReplicaSets(w *Workload, trees []Tree) (revisions []revision, _ error) {
	var sets []appsv1.ReplicaSet
	for _, tree := range trees {
		set, err := decode[appsv1.ReplicaSet](tree)
		if err != nil {
			return nil, err
		}
		sets = append(sets, *set)
	}
	current := rollout.CurrentReplicaSet(&appsv1.Deployment{ObjectMeta: w.Metadata, Spec: appsv1.DeploymentSpec{Template: w.Spec.Template}}, sets)
	for i, set := range sets {
		template, _, _ := unstructured.NestedMap(trees[i], "spec", "template")
		unstructured.RemoveNestedField(template, "metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey)
		made := func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, &set) }
		revisions = append(revisions, revision{set.ObjectMeta, template, current != nil && current.Name == set.Name, made})
	}
	return revisions, nil
}

func readControllerRevisions(w *Workload, trees []Tree) (revisions []revision, _ error) {
	for _, tree := range trees {
		template, _, _ := unstructured.NestedMap(tree, "data", "spec", "template")
		delete(template, "$patch")
		typed, templateErr := decode[struct{ Template corev1.PodTemplateSpec }](Tree{"template": template})
		object, objectErr := decode[Object](tree)
		if err := errors.Join(templateErr, objectErr); err != nil {
			return nil, err
		}
		made := func(pod *corev1.Pod) bool {
			// A StatefulSet's pod has the revision's name there, and a DaemonSet's only its end.
			hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
			return metav1.IsControlledBy(pod, &w.Metadata) && (hash == object.Name || hash != "" && strings.HasSuffix(object.Name, "-"+hash))
		}
		revisions = append(revisions, revision{object.ObjectMeta, template, equality.Semantic.DeepEqual(typed.Template, w.Spec.Template), made})
	}
	return revisions, nil
}

func currentRevision(ctx context.Context, s Session, w *Workload) (revision, error) {
	revisions, err := revisionsOf(ctx, s, w)
	if i := slices.IndexFunc(revisions, func(r revision) bool { return r.current }); i >= 0 {
		return revisions[i], nil
	}
	return revision{}, cmp.Or(err, fmt.Errorf("the %s %s/%s was changed while this update ran; run `pulumi up --refresh`", w.Kind, w.Metadata.Namespace, w.Metadata.Name))
}
