// Package verdict decides from snapshots of the cluster whether a rollout is
// ready, has failed or is under way. It does no I/O and reads no clock.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

const (
	restartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"
	awaitingController    = "waiting for the controller to see the change"
)

// Target is the part of rollout.Target that decides a verdict.
type Target struct {
	UID           types.UID
	Generation    int64
	Template      *corev1.PodTemplateSpec
	MinReplicas   int32
	UntilPodsGone bool
	// Waiting says that the first snapshot is the start of a wait.
	Waiting bool
}

// Snapshot is a workload and what surrounds it at one moment. The lists may
// hold objects of other workloads: owner UIDs decide what counts.
type Snapshot struct {
	// Time is when the snapshot was taken, by the cluster's clock. It is required.
	Time time.Time
	// Workload is a *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.DaemonSet or
	// *batchv1.Job, or nil when it does not exist.
	Workload metav1.Object
	// ReplicaSets are needed for a Deployment.
	ReplicaSets []appsv1.ReplicaSet
	// ControllerRevisions are needed for a DaemonSet.
	ControllerRevisions []appsv1.ControllerRevision
	// Pods are needed for every kind.
	Pods []corev1.Pod
	// Events are optional. Some problems, such as a failing mount, show only there.
	Events []corev1.Event
	// Deleted is optional: the final state of the pod that was deleted last. Some
	// controllers delete a failed pod before any snapshot can hold it.
	Deleted *corev1.Pod
}

// Judge turns successive snapshots of one rollout into assessments.
type Judge struct {
	target Target
	limits waitopts.Limits
	timers GraceTimers
	// baselines holds each container's restarts from before the wait. It is nil until the first snapshot.
	baselines map[containerKey]baseline
	// awaitingStartup says whether a run, when last seen, had yet to pass its startup probe.
	awaitingStartup map[runStart]bool
	losses          losses
	soaks           map[types.UID]soaking
	progress        progress
	// stalledAtStart is a Deployment's False Progressing condition in the first snapshot, if any.
	stalledAtStart *appsv1.DeploymentCondition
	// lastAttempt is a Job's latest failed run. It is kept because Kubernetes may delete the pod.
	lastAttempt *Finding
	attempts    attempts
	// outcome is a finished Job's verdict. It is kept because a TTL may delete the Job at once.
	outcome *Assessment
	// quotaFreeing says that in the last snapshot a pod was about to give quota back.
	quotaFreeing bool
	// quotaFreed is the time of the first snapshot after quotaFreeing was last set.
	quotaFreed time.Time
}

// NewJudge returns a Judge that has seen nothing yet.
func NewJudge(target Target, limits waitopts.Limits) *Judge {
	return &Judge{
		target: target, limits: limits, awaitingStartup: map[runStart]bool{}, soaks: map[types.UID]soaking{},
		attempts: attempts{own: map[types.UID]int32{}, finished: map[types.UID]bool{}, undone: map[types.UID]bool{}},
	}
}

// Observe assesses the next snapshot.
func (j *Judge) Observe(s Snapshot) Assessment {
	if j.baselines == nil {
		j.baselines, j.losses = j.baselinesOf(s.Pods, s.Time), newLosses(s.Pods)
	}
	if j.quotaFreeing {
		j.quotaFreeing, j.quotaFreed = false, s.Time
	}
	j.noteStartups(s.Pods)
	a := j.assess(s)
	a.Progress = j.progress.until
	j.timers.Apply(&a, s.Time)
	return a
}

func (j *Judge) assess(s Snapshot) Assessment {
	w := s.Workload
	if gone := Absence(w, j.target.UID); gone != "" {
		if j.outcome != nil {
			return *j.outcome
		}
		return Failure(NotFound, gone)
	}
	j.target.UID = w.GetUID()
	if w.GetGeneration() < j.target.Generation {
		return Assessment{Status: fmt.Sprintf("waiting for generation %d", j.target.Generation)}
	}
	workload := WorkloadOf(w)
	if workload.Kind == "Job" {
		// Its outcome stands even if it is then changed or deleted.
		return workload.assess(j, s)
	}
	if w.GetDeletionTimestamp() != nil {
		return Failure(NotFound, beingDeleted)
	}

	template := workload.template
	if j.target.Template == nil || w.GetGeneration() == j.target.Generation {
		j.target.Template = template
	}
	if !equality.Semantic.DeepEqual(withoutRestart(template), withoutRestart(j.target.Template)) {
		return Failure(Superseded, fmt.Sprintf("someone else changed the pod template, which is now at generation %d", w.GetGeneration()))
	}
	if at := template.Annotations[restartedAtAnnotation]; at != j.progress.restartedAt {
		j.progress = progress{restartedAt: at, until: j.progress.until}
	}
	return workload.assess(j, s)
}

const beingDeleted = "it is being deleted"

// Absence returns a message if object is nil or has another UID than want, and "" otherwise.
func Absence(object metav1.Object, want types.UID) string {
	switch {
	case object == nil && want == "":
		return "it does not exist: check the name, the namespace and the cluster"
	case object == nil:
		return "it was deleted, or is in another cluster"
	case want != "" && object.GetUID() != want:
		return fmt.Sprintf("the object of this name has UID %s, not %s: it was recreated, or this is another cluster",
			object.GetUID(), want)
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

// PodsOf returns the pods that owner controls, oldest first.
func PodsOf(owner metav1.Object, pods []corev1.Pod) []*corev1.Pod {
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

// everyPodOf is PodsOf, plus the pod that was deleted last if a kubelet had refused or evicted it.
func everyPodOf(owner metav1.Object, s Snapshot) []*corev1.Pod {
	pods := PodsOf(owner, s.Pods)
	if s.Deleted != nil && metav1.IsControlledBy(s.Deleted, owner) && lostToKubelet(s.Deleted) {
		return append([]*corev1.Pod{s.Deleted}, pods...)
	}
	return pods
}

// live drops pods that are terminating, evicted or finished.
func live(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || ended(pod) })
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// byRevision splits the pods of a StatefulSet or DaemonSet. Of the old ones, it returns only those that are live.
func byRevision(pods []*corev1.Pod, hash string) (current, old []*corev1.Pod) {
	for _, pod := range pods {
		if hash != "" && pod.Labels[appsv1.ControllerRevisionHashLabelKey] == hash {
			current = append(current, pod)
		} else {
			old = append(old, pod)
		}
	}
	return current, live(old)
}
