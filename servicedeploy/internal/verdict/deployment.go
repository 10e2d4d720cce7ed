package verdict

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// CurrentReplicaSet returns the ReplicaSet that the Deployment owns and that
// runs exactly its pod template, or nil if there is none yet.
func CurrentReplicaSet(deployment *appsv1.Deployment, replicaSets []appsv1.ReplicaSet) *appsv1.ReplicaSet {
	if deployment == nil {
		return nil
	}
	want := withoutHash(&deployment.Spec.Template)
	var current *appsv1.ReplicaSet
	for i := range replicaSets {
		rs := &replicaSets[i]
		if !metav1.IsControlledBy(rs, deployment) || !equality.Semantic.DeepEqual(withoutHash(&rs.Spec.Template), want) {
			continue
		}
		// Two ReplicaSets can look equal when they differ only in a field that is newer than our API types.
		if current == nil || revisionOf(rs) > revisionOf(current) {
			current = rs
		}
	}
	return current
}

func withoutHash(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template = template.DeepCopy()
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return template
}

func revisionOf(rs *appsv1.ReplicaSet) int64 {
	revision, _ := strconv.ParseInt(rs.Annotations["deployment.kubernetes.io/revision"], 10, 64) // Without one it is zero.
	return revision
}

func (j *Judge) deployment(s Snapshot) Assessment {
	d := s.Workload.(*appsv1.Deployment)
	if j.stalledAtStart == nil {
		j.stalledAtStart = new(stalled(d))
	}
	if d.Spec.Paused {
		return Failure(Paused, "it is paused: resume it with `kubectl rollout resume`")
	}
	current := CurrentReplicaSet(d, s.ReplicaSets)
	if d.Status.ObservedGeneration < d.Generation {
		// The controller does not record a generation whose ReplicaSet it cannot create.
		a := Assessment{Status: awaitingController}
		if current == nil {
			j.addRefusedReplicaSet(&a, d, s)
		}
		return a
	}

	desired := ptr.Deref(d.Spec.Replicas, 1)
	r := replicas{
		desired:   desired,
		toUpdate:  desired,
		updated:   d.Status.UpdatedReplicas,
		available: d.Status.AvailableReplicas,
		surplus:   d.Status.Replicas - min(d.Status.UpdatedReplicas, desired),
		owned:     deploymentPods(d, s),

		minReadySeconds: d.Spec.MinReadySeconds,
	}
	if current != nil {
		r.pods = everyPodOf(current, s)
	}
	a := j.replicated(r, s)
	if a.Ready {
		return a
	}

	if current != nil {
		for _, c := range current.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == FailedCreate {
				a.Findings = append(a.Findings, j.refusal(&a, c.Message, latestRefusal(current, s), r.owned, s.Time))
			}
		}
		if d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType && len(live(r.owned)) > len(a.Pods) {
			j.postponeRefusedSurge(&a, r, int(desired)-maxUnavailable(d), s.Time)
		}
	} else {
		j.addRefusedReplicaSet(&a, d, s)
	}
	if c := stalled(d); c.Reason == ProgressDeadline && deadlineIsCurrent(c, current) {
		j.addDeadline(&a, c)
	}
	return a
}

func maxUnavailable(d *appsv1.Deployment) (pods int) {
	if u := d.Spec.Strategy.RollingUpdate; u != nil {
		// The API server has checked the value.
		pods, _ = intstr.GetScaledValueFromIntOrPercent(u.MaxUnavailable, int(ptr.Deref(d.Spec.Replicas, 1)), false)
	}
	return pods
}

// stalled returns the Progressing condition if it is False.
func stalled(d *appsv1.Deployment) appsv1.DeploymentCondition {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			return c
		}
	}
	return appsv1.DeploymentCondition{}
}

// addRefusedReplicaSet is for a Deployment that has no current ReplicaSet.
func (j *Judge) addRefusedReplicaSet(a *Assessment, d *appsv1.Deployment, s Snapshot) {
	const reason = "ReplicaSetCreateError"
	c := stalled(d)
	event := latestEvent(s.Events, d.UID, func(e *corev1.Event) bool { return e.Reason == reason })
	switch {
	// Prefer the event: the condition keeps its first message, and is not set without a progress deadline.
	case event != nil && (c.Reason == reason || d.Status.ObservedGeneration < d.Generation):
		a.Findings = append(a.Findings, j.refusal(a, event.Message, nil, nil, s.Time))
	case c.Reason == reason:
		a.Findings = append(a.Findings, j.refusal(a, c.Message, nil, nil, s.Time))
	}
}

// addDeadline reports a passed progress deadline, unless a pod is starting. The controller
// clears the condition only once a pod is ready, so its cause may be fixed already.
func (j *Judge) addDeadline(a *Assessment, c appsv1.DeploymentCondition) {
	passed := c.LastUpdateTime.Time
	beforeTheWait := j.target.Waiting && equality.Semantic.DeepEqual(c, *j.stalledAtStart)
	starting := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(ContainersOf(pod), func(c Container) bool {
			if c.Running() {
				return !passed.IsZero() && !c.Started(LatestRun).Before(passed)
			}
			// What keeps a container waiting has its own finding and grace.
			return beforeTheWait && c.Status.State.Waiting != nil
		})
	}
	if j.limits.Timeout == waitopts.Forever || slices.ContainsFunc(a.Pods, starting) {
		return
	}
	f := Finding{Reason: ProgressDeadline, Message: c.Message}
	if beforeTheWait {
		f.grace = j.limits.Grace
	}
	a.Findings = append(a.Findings, f)
}

// deadlineIsCurrent checks which ReplicaSet the message names, because the
// controller leaves an old revision's condition until the new one progresses.
func deadlineIsCurrent(c appsv1.DeploymentCondition, current *appsv1.ReplicaSet) bool {
	if current == nil {
		return !strings.HasPrefix(c.Message, "ReplicaSet ")
	}
	return strings.HasPrefix(c.Message, "ReplicaSet "+strconv.Quote(current.Name))
}

// deploymentPods returns the pods of every revision.
func deploymentPods(d *appsv1.Deployment, s Snapshot) []*corev1.Pod {
	var pods []*corev1.Pod
	for i := range s.ReplicaSets {
		if rs := &s.ReplicaSets[i]; metav1.IsControlledBy(rs, d) {
			pods = append(pods, PodsOf(rs, s.Pods)...)
		}
	}
	return pods
}
