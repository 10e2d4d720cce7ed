package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	restartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"
	awaitingController    = "waiting for the controller to see the change"
)

// judge turns successive snapshots of one rollout into assessments.
type judge struct {
	target Target
	limits limits
	graces graces
	// baselines is nil until the first snapshot.
	baselines map[containerKey]baseline
	// lastAttempt outlives a Job's pods, which Kubernetes may delete on failure.
	lastAttempt *finding
	// outcome outlives a finished Job, which a TTL may delete at once.
	outcome *assessment
	// quotaFreeing says that quota was about to be given back in the last
	// snapshot, and quotaFreed is the time of the snapshot after such a one.
	quotaFreeing bool
	quotaFreed   time.Time
}

func newJudge(target Target, lim limits) *judge {
	return &judge{target: target, limits: lim}
}

func (j *judge) observe(s Snapshot) assessment {
	if j.baselines == nil {
		j.baselines = j.baselinesOf(s.Pods, s.Time)
	}
	if j.quotaFreeing {
		j.quotaFreeing, j.quotaFreed = false, s.Time
	}
	a := j.assess(s)
	j.graces.apply(&a, s.Time)
	return a
}

func (j *judge) assess(s Snapshot) assessment {
	w := s.Workload
	if gone := absence(w, j.target.UID); gone != "" {
		if j.outcome != nil {
			return *j.outcome
		}
		return failure(ReasonNotFound, gone)
	}
	j.target.UID = w.GetUID()
	if w.GetGeneration() < j.target.Generation {
		return assessment{status: fmt.Sprintf("waiting for generation %d", j.target.Generation)}
	}
	if job, ok := w.(*batchv1.Job); ok {
		return j.job(job, s)
	}
	if w.GetDeletionTimestamp() != nil {
		return failure(ReasonNotFound, beingDeleted)
	}

	template := partsOf(w).template
	if j.target.Template == nil || w.GetGeneration() == j.target.Generation {
		j.target.Template = template
	}
	if !equality.Semantic.DeepEqual(withoutRestart(template), withoutRestart(j.target.Template)) {
		return failure(ReasonSuperseded, fmt.Sprintf("someone else changed the pod template, which is now at generation %d", w.GetGeneration()))
	}

	switch w := w.(type) {
	case *appsv1.Deployment:
		return j.deployment(w, s)
	case *appsv1.StatefulSet:
		return j.statefulSet(w, s)
	case *appsv1.DaemonSet:
		return j.daemonSet(w, s)
	default:
		return failure(ReasonAPIError, fmt.Sprintf("a %T is not a workload", w))
	}
}

const beingDeleted = "it is being deleted"

// absence says why object is not the one wanted, or returns "".
func absence(object metav1.Object, want types.UID) string {
	switch {
	case object == nil && want == "":
		return "it does not exist: check the name, the namespace and the cluster"
	case object == nil:
		return "it was deleted, or is in another cluster"
	case want != "" && object.GetUID() != want:
		return fmt.Sprintf("the object of this name has UID %s, not %s: it was recreated, or this is another cluster", object.GetUID(), want)
	default:
		return ""
	}
}

func withoutRestart(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if _, ok := template.Annotations[restartedAtAnnotation]; ok {
		template = template.DeepCopy()
		delete(template.Annotations, restartedAtAnnotation)
	}
	return template
}

// parts is what all workloads have in common.
type parts struct {
	kind     Kind
	selector *metav1.LabelSelector
	template *corev1.PodTemplateSpec
}

// partsOf returns the zero value for anything but a workload.
func partsOf(object metav1.Object) parts {
	switch w := object.(type) {
	case *appsv1.Deployment:
		if w != nil {
			return parts{KindDeployment, w.Spec.Selector, &w.Spec.Template}
		}
	case *appsv1.StatefulSet:
		if w != nil {
			return parts{KindStatefulSet, w.Spec.Selector, &w.Spec.Template}
		}
	case *appsv1.DaemonSet:
		if w != nil {
			return parts{KindDaemonSet, w.Spec.Selector, &w.Spec.Template}
		}
	case *batchv1.Job:
		if w != nil {
			return parts{KindJob, w.Spec.Selector, &w.Spec.Template}
		}
	}
	return parts{}
}

// podsOf returns the pods that owner controls, oldest first.
func podsOf(owner metav1.Object, pods []corev1.Pod) []*corev1.Pod {
	var owned []*corev1.Pod
	for i := range pods {
		if metav1.IsControlledBy(&pods[i], owner) {
			owned = append(owned, &pods[i])
		}
	}
	slices.SortFunc(owned, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return owned
}

// live drops pods that are terminating, evicted or finished.
func live(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool {
		return p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
	})
}

// byRevision splits the pods of a StatefulSet or DaemonSet.
func byRevision(pods []*corev1.Pod, hash string) (current, old []*corev1.Pod) {
	for _, pod := range pods {
		if hash != "" && pod.Labels[appsv1.ControllerRevisionHashLabelKey] == hash {
			current = append(current, pod)
		} else {
			old = append(old, pod)
		}
	}
	return current, old
}
