package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/feed"
)

// Wait returns nil once the target's rollout is ready, or its Job is complete.
// Otherwise it returns an [*Error], or a plain error for invalid arguments.
func (w *Waiter) Wait(ctx context.Context, target Target, opts Options) error {
	lim, err := opts.limits()
	if err = errors.Join(target.validate(), err); err != nil {
		return fmt.Errorf("rollout: %w", err)
	}
	about := subject{
		kind: string(target.Kind), resource: strings.ToLower(string(target.Kind)),
		namespace: target.Namespace, name: target.Name,
	}
	return w.run(ctx, about, opts, lim.timeout, func(ctx context.Context, w *wait) error {
		return w.forWorkload(ctx, target, lim)
	})
}

func (w *wait) forWorkload(ctx context.Context, target Target, lim limits) error {
	own := w.open(workloadSources[target.Kind], target.Namespace, named(target.Name))
	w.openEvents(warningEvents)
	w.openEvents("reason=" + eventPulling)

	var found []metav1.Object
	if err := w.retry(ctx, func() (err error) {
		found, err = own.Read(ctx)
		return err
	}); err != nil {
		return err
	}
	workload := snapshotOf(found).Workload
	if gone := absence(workload, target.UID); gone != "" {
		w.last = failure(ReasonNotFound, gone)
		return nil
	}
	target.UID, w.subject.uid = workload.GetUID(), workload.GetUID()

	// A workload's selector cannot change.
	selector, err := metav1.LabelSelectorAsSelector(partsOf(workload).selector)
	if err != nil {
		return fmt.Errorf("cannot read the selector: %w", err)
	}
	views := []*feed.View{own, w.open(podSource, target.Namespace, selected(selector))}
	if target.Kind == KindDeployment {
		views = append(views, w.open(replicaSetSource, target.Namespace, selected(selector)))
	}
	if target.Kind == KindDaemonSet {
		views = append(views, w.open(revisionSource, target.Namespace, selected(selector)))
	}

	streams := w.newStreams(ctx)
	defer streams.close()
	witnesses := w.newWitnesses(ctx)
	defer witnesses.close()
	j := newJudge(target, lim)
	return w.follow(ctx, views, func(_ context.Context, objects []metav1.Object) (assessment, error) {
		s := snapshotOf(objects)
		s.Time, s.Events = w.client.Now(), w.events()
		if job, ok := own.Deleted().(*batchv1.Job); ok && s.Workload == nil && jobEnd(job) != nil {
			// It finished, and its TTL ran out before we looked.
			s.Workload = job
		}
		a := j.observe(s)
		streams.follow(a.pods)
		if agree := witnesses.follow(a.trials, s.Time); a.ready && !agree {
			a.ready, a.status = false, a.status+stayingUp
		}
		return a, nil
	})
}

func snapshotOf(objects []metav1.Object) Snapshot {
	s := Snapshot{
		Pods:                valuesOf[corev1.Pod](objects),
		ReplicaSets:         valuesOf[appsv1.ReplicaSet](objects),
		ControllerRevisions: valuesOf[appsv1.ControllerRevision](objects),
	}
	for _, object := range objects {
		if partsOf(object).kind != "" {
			s.Workload = object
		}
	}
	return s
}
