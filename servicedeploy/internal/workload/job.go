package workload

import (
	"cmp"
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Jobs runs the short Jobs of a release.
type Jobs struct {
	session.Session
	// Metadata has their namespace, labels and owner. Its GenerateName starts their names.
	Metadata metav1.ObjectMeta
}

// Run runs a pod once, waits for it and deletes it. purpose is part of its name. It returns the pod as it ended.
func (j Jobs) Run(ctx context.Context, purpose string, pod corev1.PodTemplateSpec, options rollout.Options) ([]corev1.Pod, error) {
	j.Metadata.GenerateName += purpose + "-" // The API server shortens it, so that the name fits a label.
	pod.Spec.RestartPolicy, pod.Spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(2))
	// The TTL and the deadline end it if this process is killed.
	spec := batchv1.JobSpec{Template: pod, BackoffLimit: new(int32(0)), TTLSecondsAfterFinished: new(int32(300))}
	if options.Timeout >= 0 {
		spec.ActiveDeadlineSeconds = new(int64((cmp.Or(options.Timeout, waitopts.DefaultTimeout) + time.Minute) / time.Second))
	}
	jobs := cluster.Jobs.In(j.Cluster, j.Metadata.Namespace)
	job, err := jobs.Create(context.WithoutCancel(ctx), &batchv1.Job{ObjectMeta: j.Metadata, Spec: spec}, stored.ReleaseManager)
	if err != nil {
		return nil, err
	}
	defer func() { _ = jobs.Delete(context.WithoutCancel(ctx), job.Name, job.UID) }() // It has its TTL.
	options.OnProgress, options.OnLog, options.OnWarning = nil, nil, j.Warn
	err = j.Waiter.Wait(ctx, rollout.Target{Kind: rollout.KindJob, Namespace: job.Namespace, Name: job.Name, UID: job.UID}, options)
	// The wait reports a failure to list them.
	pods, _ := cluster.Pods.In(j.Cluster, job.Namespace).List(ctx, labels.Set{batchv1.ControllerUidLabel: string(job.UID)})
	return pods, WithoutCommand(err)
}

// WithoutCommand takes the kubectl line out of a report whose pod is about to be deleted.
func WithoutCommand(err error) error {
	if report, ok := errors.AsType[*rollout.Error](err); ok {
		report.Command = ""
	}
	return err
}

// ReasonOf is empty unless err is the report of a wait.
func ReasonOf(err error) rollout.Reason {
	if report, ok := errors.AsType[*rollout.Error](err); ok {
		return report.Reason
	}
	return ""
}
