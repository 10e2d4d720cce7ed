package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// cleanupTimeout bounds the removals that go on after an interrupt.
const cleanupTimeout = 15 * time.Second

func (r *Safe) findRecord(ctx context.Context) (_ *Object, err error) {
	if r.record == nil {
		r.record, err = r.Record(ctx)
	}
	return r.record, err
}

// temporary is the metadata of a canary or a Job. It has the record's labels, which a cluster's policy may ask for.
func (r *Safe) temporary(ctx context.Context) (metav1.ObjectMeta, error) {
	record, err := r.findRecord(ctx)
	if err != nil {
		return metav1.ObjectMeta{}, err
	}
	return metav1.ObjectMeta{
		Namespace: record.Namespace, Labels: labels.Merge(record.Labels, labels.Set{stored.ReleaseLabel: string(record.UID)}),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: record.Name, UID: record.UID}},
	}, nil
}

// Sweep deletes the canary and the Jobs, also those that a killed update has left. Their pods drain by themselves.
func (r *Safe) Sweep(ctx context.Context, s Session) error {
	if r.Record == nil || s.Unreachable != nil {
		return nil
	}
	record, err := r.findRecord(ctx)
	for _, resource := range []cluster.Watchable{cluster.Deployments, cluster.Jobs} {
		if err != nil {
			break
		}
		objects := cluster.Resource[Object](resource.GVR()).In(s.Cluster, record.Namespace)
		var found []Object
		if found, err = objects.List(ctx, labels.Set{stored.ReleaseLabel: string(record.UID)}); apierrors.IsForbidden(err) {
			err = nil // These credentials could not have made one.
		}
		for _, object := range found {
			if failure := objects.Delete(ctx, object.Name, object.UID); !apierrors.IsNotFound(failure) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

// SweepAnyway is for an update that has failed already, or was interrupted.
func (r *Safe) SweepAnyway(ctx context.Context, s Session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := r.Sweep(ctx, s); err != nil {
		s.Warn(fmt.Sprintf("Could not remove the canary and the Jobs of this release; the next `pulumi up` does: %v", err))
	}
}

// runJob runs a pod once, waits for it and deletes it. purpose is part of its name.
func (r *Safe) runJob(ctx context.Context, s Session, purpose string, pod corev1.PodTemplateSpec, options rollout.Options) error {
	metadata, err := r.temporary(ctx)
	if err != nil {
		return err
	}
	// The API server shortens the prefix, so that the name fits a label.
	metadata.GenerateName = r.Service + "-" + purpose + "-"
	pod.Spec.RestartPolicy, pod.Spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(2))
	// The TTL and the deadline end it if this process is killed.
	spec := batchv1.JobSpec{Template: pod, BackoffLimit: new(int32(0)), TTLSecondsAfterFinished: new(int32(300))}
	if options.Timeout > 0 {
		spec.ActiveDeadlineSeconds = new(int64((options.Timeout + time.Minute) / time.Second))
	}
	jobs := cluster.Jobs.In(s.Cluster, metadata.Namespace)
	job, err := jobs.Create(context.WithoutCancel(ctx), &batchv1.Job{ObjectMeta: metadata, Spec: spec}, stored.ReleaseManager)
	if err != nil {
		return err
	}
	defer func() { _ = jobs.Delete(context.WithoutCancel(ctx), job.Name, job.UID) }() // A sweep follows.
	options.OnProgress, options.OnLog, options.OnWarning = nil, nil, s.Warn
	return s.Waiter.Wait(ctx, rollout.Target{Kind: rollout.KindJob, Namespace: job.Namespace, Name: job.Name, UID: job.UID}, options)
}

// withoutCommand takes the kubectl line out of a report whose pod is about to be deleted.
func withoutCommand(err error) error {
	if report, ok := errors.AsType[*rollout.Error](err); ok {
		report.Command = ""
	}
	return err
}

// reasonOf is empty unless err is the report of a wait.
func reasonOf(err error) rollout.Reason {
	if report, ok := errors.AsType[*rollout.Error](err); ok {
		return report.Reason
	}
	return ""
}
