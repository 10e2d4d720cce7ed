package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// NoOverlap keeps a new Job from running beside an earlier version, which Pulumi deletes only at the
// end of an update that succeeds. An earlier Job that is running is waited for. One that has not
// started, as with a missing image, is suspended so that it never does. So is one that only a proxy keeps running.
func NoOverlap(service string, timeout time.Duration) Step {
	return func(ctx context.Context, s session.Session, w Write) error {
		if w.Preview || !w.Creates() || s.Unreachable != nil {
			return nil
		}
		next, err := session.Decode[session.Object](w.Sent)
		if err != nil {
			return err
		}
		earlier, err := cluster.Jobs.In(s.Cluster, next.Namespace).List(ctx, stored.MemberLabel(service))
		for _, job := range earlier {
			if err == nil && job.Annotations[stored.OwnerAnnotation] == next.Annotations[stored.OwnerAnnotation] && !settled(&job) {
				err = settle(ctx, s, &job, timeout)
			}
		}
		return err
	}
}

func settled(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue &&
			(c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed || c.Type == batchv1.JobSuspended)
	})
}

func settle(ctx context.Context, s session.Session, job *batchv1.Job, timeout time.Duration) error {
	pods, err := cluster.Pods.In(s.Cluster, job.Namespace).List(ctx, map[string]string{batchv1.ControllerUidLabel: string(job.UID)})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(pods, working) && !verdict.JobIsStuck(job, pods) {
		// Its output is not shown, because its secrets may have changed since.
		target := rollout.Target{Kind: rollout.KindJob, Namespace: job.Namespace, Name: job.Name, UID: job.UID}
		err := s.Waiter.Wait(ctx, target, rollout.Options{Timeout: timeout, OnProgress: s.Progress})
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			return fmt.Errorf("the earlier Job %[2]s is still running; let it finish, or stop it with `kubectl -n %[1]s delete job %[2]s`",
				job.Namespace, job.Name)
		}
		if report, ok := errors.AsType[*rollout.Error](err); err == nil || ok && report.Reason == rollout.ReasonNotFound {
			return nil
		} else if !ok || report.Reason == rollout.ReasonAccessDenied || report.Reason == rollout.ReasonAPIError {
			return err
		}
	}
	suspend := session.Tree{"spec": session.Tree{"suspend": true}}
	_, err = cluster.Jobs.In(s.Cluster, job.Namespace).Patch(ctx, job.Name, types.MergePatchType, suspend, stored.HandoverManager)
	return session.IgnoreNotFound(err)
}

// working reports whether any container of the pod is running.
func working(pod corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
}
