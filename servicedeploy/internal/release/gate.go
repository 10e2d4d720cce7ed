package release

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Workload is a workload of any kind, as the server returned it.
type Workload struct {
	Kind     rollout.Kind
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas        *int32
		MinReadySeconds int32
		Selector        metav1.LabelSelector
		Template        corev1.PodTemplateSpec
	}
}

// resources are those of the kinds that keep running.
var resources = map[rollout.Kind]struct{ workloads, revisions cluster.Watchable }{
	rollout.KindDeployment:  {cluster.Deployments, cluster.ReplicaSets},
	rollout.KindStatefulSet: {cluster.StatefulSets, cluster.ControllerRevisions},
	rollout.KindDaemonSet:   {cluster.DaemonSets, cluster.ControllerRevisions},
}

// live reads the workload as it is now.
func (w *Workload) live(ctx context.Context, s Session) (*Workload, error) {
	live, err := cluster.Resource[Workload](resources[w.Kind].workloads.GVR()).In(s.Cluster, w.Metadata.Namespace).Get(ctx, w.Metadata.Name)
	if err == nil {
		live.Kind = w.Kind
	}
	return live, err
}

func workloadOf(d *appsv1.Deployment) *Workload {
	w := &Workload{Kind: rollout.KindDeployment, Metadata: d.ObjectMeta}
	w.Spec.Replicas, w.Spec.Selector, w.Spec.Template = d.Spec.Replicas, *d.Spec.Selector, d.Spec.Template
	return w
}

// Check passes or fails a workload that has been written.
type Check func(context.Context, Session, *Workload) error

// FailureStep gets the failure so far. It returns that with what it adds, or nil to forgive it.
type FailureStep func(context.Context, Session, *Workload, error) error

// Gate judges a release.
type Gate struct {
	// Checks run in order, up to the first failure.
	Checks []Check
	// OnFailure steps then run in order, for as long as there is a failure.
	OnFailure []FailureStep
}

// Run returns the verdict.
func (g Gate) Run(ctx context.Context, s Session, w *Workload) (verdict error) {
	for _, check := range g.Checks {
		if verdict == nil {
			verdict = check(ctx, s, w)
		}
	}
	for _, step := range g.OnFailure {
		if verdict != nil {
			verdict = step(ctx, s, w, verdict)
		}
	}
	return verdict
}

// RequireAwake fails a workload that something else has scaled to zero, which a rollout takes for ready.
func RequireAwake(ctx context.Context, s Session, w *Workload) error {
	object := &Object{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: string(w.Kind)}, ObjectMeta: w.Metadata}
	return s.precaution(ctx, "read the replica count", func() error {
		live, err := alike[scalable](s, object).Get(ctx, object.Name)
		if err == nil && ptr.Deref(live.Spec.Replicas, 1) == 0 {
			return refusef("the %s was scaled to zero outside this stack, so nothing serves; resume it, or scale it up again", describe(object))
		}
		return err
	})
}

// WarnOfRivals names the other Deployments whose pods have w's labels, and so get its Service's traffic.
// ignored may hold the UID of one that is about to be deleted.
func WarnOfRivals(ctx context.Context, s Session, w *Workload, ignored string) {
	if s.Unreachable != nil {
		return
	}
	// The wait reads the same, and reports any error.
	sets, _ := cluster.ReplicaSets.In(s.Cluster, w.Metadata.Namespace).List(ctx, w.Spec.Selector.MatchLabels)
	var rivals []string
	for _, set := range sets {
		owner := metav1.GetControllerOf(&set)
		if owner != nil && owner.UID != w.Metadata.UID && !strings.Contains(ignored, string(owner.UID)) && set.DeletionTimestamp == nil && ptr.Deref(set.Spec.Replicas, 1) > 0 {
			rivals = append(rivals, fmt.Sprintf("%s %s/%s", owner.Kind, set.Namespace, owner.Name))
		}
	}
	for _, rival := range slices.Compact(slices.Sorted(slices.Values(rivals))) {
		s.Warn(fmt.Sprintf("The pods of %s also have the label %s, so it and %s serve each other's traffic. Rename one, or move it to another namespace.",
			rival, metav1.FormatLabelSelector(&w.Spec.Selector), w.Metadata.Name))
	}
}

// LivePods returns the specs of the workload's pods that may still start a container.
func LivePods(ctx context.Context, s Session, w *Workload) (specs []corev1.PodSpec, err error) {
	err = s.precaution(ctx, "see what the old pods use", func() error {
		pods, err := cluster.Pods.In(s.Cluster, w.Metadata.Namespace).List(ctx, w.Spec.Selector.MatchLabels)
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
				specs = append(specs, pod.Spec)
			}
		}
		return err
	})
	return specs, err
}
