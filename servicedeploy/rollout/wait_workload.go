package rollout

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// Wait returns nil once the target's rollout is ready, or its Job is complete.
// Otherwise it returns an [*Error], or a plain error for invalid arguments.
func (w *Waiter) Wait(ctx context.Context, target Target, opts Options) error {
	about := subject{kind: string(target.Kind), namespace: target.Namespace, name: target.Name}
	return w.run(ctx, about, target.validate(), opts, func(ctx context.Context, w *wait) error {
		return w.forWorkload(ctx, target)
	})
}

func (w *wait) forWorkload(ctx context.Context, target Target) error {
	own := w.open(cluster.Source{Resource: kinds[target.Kind].resource, Namespace: target.Namespace}, cluster.Named(target.Name))
	w.openEvents(verdict.WarningEvents)
	w.openEvents(verdict.NormalEvents)

	var found []metav1.Object
	if err := w.retry(ctx, func() (err error) {
		found, err = own.Read(ctx)
		return err
	}); err != nil {
		return err
	}
	workload := snapshotOf(found).Workload
	if gone := verdict.Absence(workload, target.UID); gone != "" {
		w.last = verdict.Failure(verdict.NotFound, gone)
		return nil
	}
	target.UID, w.subject.uid = workload.GetUID(), workload.GetUID()

	// A workload's selector cannot change.
	selector, err := metav1.LabelSelectorAsSelector(verdict.WorkloadOf(workload).Selector)
	if err != nil {
		return fmt.Errorf("cannot read the selector: %w", err)
	}
	pods := w.open(cluster.Source{Resource: cluster.Pods, Namespace: target.Namespace}, cluster.Selected(selector))
	views := []*cluster.View{own, pods}
	if revisions := kinds[target.Kind].revisions; revisions != nil {
		views = append(views, w.open(cluster.Source{Resource: revisions, Namespace: target.Namespace}, cluster.Selected(selector)))
	}
	w.awaitEvents(ctx)

	streams := w.output.NewStreams(ctx)
	defer streams.Close()
	exits := w.output.NewExitCheck(ctx, w.changed)
	defer exits.Close()
	j := target.newJudge(w.opts, true)
	routing := &verdict.Routing{Services: target.Services, LeaveProxies: waitopts.ProxiesLeftTo(ctx)}
	return w.follow(ctx, views, func(ctx context.Context, objects []metav1.Object) (verdict.Assessment, error) {
		s := snapshotOf(objects)
		s.Time, s.Events = w.conn.Now(), w.events()
		s.Deleted, _ = pods.Deleted().(*corev1.Pod)
		if job, ok := own.Deleted().(*batchv1.Job); ok && s.Workload == nil && verdict.JobEnd(job) != nil {
			// It finished, and its TTL ran out before we looked.
			s.Workload = job
		}
		a := j.Observe(s)
		streams.Follow(a.Pods)
		err := w.awaitRouting(ctx, routing, &a)
		if running := exits.Passed(a.Probations, s.Time); a.Ready && !running {
			a.Ready, a.Status = false, a.Status+verdict.StayingUp
		}
		return a, err
	})
}

func snapshotOf(objects []metav1.Object) verdict.Snapshot {
	s := verdict.Snapshot{
		Pods:                cluster.OfType[corev1.Pod](objects),
		ReplicaSets:         cluster.OfType[appsv1.ReplicaSet](objects),
		ControllerRevisions: cluster.OfType[appsv1.ControllerRevision](objects),
	}
	for _, object := range objects {
		if verdict.WorkloadOf(object).Kind != "" {
			s.Workload = object
		}
	}
	return s
}
