package release

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Safe tries a workload's release, and takes it back if it fails. One value serves one update.
type Safe struct {
	Kind rollout.Kind
	// Service is the service's name, Container its main container and Port its main port. A worker has none.
	Service, Container string
	Port               int

	Checks         []checkspec.Spec
	OnCheckFailure func(*check.Error)
	Canary         bool
	Steps          []CanaryStep
	Soak           time.Duration
	Rollback       bool
	// PullFirst says that the old pods stop before the new ones start.
	PullFirst bool

	// Record returns the ConfigMap that owns the canary and the Jobs. It is nil if there are none, and no rollback.
	Record func(context.Context) (*Object, error)
	// Rollout returns the wait for the new pods, with their secret values and without their Services.
	Rollout func(context.Context) (Rollout, error)
	// CountRollback makes the next update write the workload and the Service again.
	CountRollback func()
	// AppliedService is the Service as Pulumi last wrote it, if there is one.
	AppliedService *corev1.Service

	record *Object
	// wait is the gate's, once that has begun.
	wait Rollout
	// patience is the default for failing probes, or zero.
	patience         time.Duration
	prepared, proven bool
}

// BeforeWrite is a Step. Whatever fails here leaves the workload as it was.
func (r *Safe) BeforeWrite(ctx context.Context, s Session, w Write) error {
	if w.Preview {
		return r.announce(s, w)
	}
	next, err := decode[Workload](w.Sent)
	if err == nil {
		next.Kind, next.Metadata.Namespace = r.Kind, cmp.Or(next.Metadata.Namespace, metav1.NamespaceDefault)
		err = r.prepare(ctx, s, next.Metadata.Namespace)
	}
	if err == nil {
		err = r.Sweep(ctx, s)
	}
	if err != nil || w.Creates() {
		return err
	}
	live, err := next.live(ctx, s)
	if apierrors.IsNotFound(err) {
		return nil // The provider says so.
	} else if err != nil {
		return err
	}
	if r.Rollback && rollbacksIn(w.SentBefore) == "" {
		if err := r.recordServing(ctx, s, live); err != nil {
			return err
		}
	}
	if !r.Canary && !r.Rollback || suspends(w.Sent) || !changesPods(w) && live.Metadata.Annotations[stored.RolledBackAnnotation] == "" {
		return nil
	}
	serving, err := servingPods(ctx, s, next.Metadata.Namespace, live.Spec.Selector.MatchLabels)
	if err != nil || len(serving) == 0 {
		return err // There is nothing to protect, and a fix must not wait.
	}
	r.patience = patienceFor(serving)
	wait, err := r.Rollout(ctx)
	switch {
	case err != nil:
		return err
	case r.Canary:
		return r.tryCanary(ctx, s, w, r.patient(wait))
	case r.PullFirst:
		return r.pullImages(ctx, s, &serving[0], next, wait.Options)
	default:
		return nil
	}
}

// announce makes no request.
func (r *Safe) announce(s Session, w Write) error {
	if s.Unreachable != nil {
		return r.unreachable(s)
	}
	if r.Canary && !w.Creates() && changesPods(w) && !suspends(w.Sent) && !suspends(w.SentBefore) {
		s.Info("A canary will try this release before the Deployment is changed" + describeSteps(r.Steps) + ".")
	}
	return nil
}

func (r *Safe) unreachable(s Session) error {
	return fmt.Errorf("service %q cannot have checks, a canary, a soak or a rollback: %w", r.Service, s.noWayToWait())
}

// changesPods also holds for a release that is tried again after a rollback.
func changesPods(w Write) bool {
	now, _, _ := unstructured.NestedFieldNoCopy(w.Sent, "spec", "template")
	before, _, _ := unstructured.NestedFieldNoCopy(w.SentBefore, "spec", "template")
	count, countBefore := rollbacksIn(w.Sent), rollbacksIn(w.SentBefore)
	return !reflect.DeepEqual(now, before) || count != "" && countBefore != "" && count != countBefore
}

func rollbacksIn(workload Tree) string {
	count, _, _ := unstructured.NestedString(workload, "metadata", "annotations", stored.RollbacksAnnotation)
	return count
}

func suspends(workload Tree) bool {
	scale, err := decode[scalable](workload)
	return err == nil && ptr.Deref(scale.Spec.Replicas, 1) == 0
}

// prepare runs once, before the write or else before the gate.
func (r *Safe) prepare(ctx context.Context, s Session, namespace string) (err error) {
	if s.Unreachable != nil {
		return r.unreachable(s)
	} else if r.prepared {
		return nil
	}
	err = requirePermissions(ctx, s, r.Service, r.permissions(namespace))
	r.prepared = err == nil
	return err
}

// patienceFor is ten times what the slowest of these pods took to become ready, and at least 30 seconds.
func patienceFor(pods []corev1.Pod) time.Duration {
	patience := 30 * time.Second
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			if running := status.State.Running; running != nil {
				patience = max(patience, 10*min(readySince(&pod).Sub(running.StartedAt.Time), 24*time.Hour))
			}
		}
	}
	return patience
}

func (r *Safe) patient(wait Rollout) Rollout {
	wait.Options.ProbeGrace = cmp.Or(wait.Options.ProbeGrace, r.patience)
	return wait
}

// Judge takes the place of wait.Wait in the gate.
func (r *Safe) Judge(ctx context.Context, s Session, w *Workload, wait Rollout) error {
	err := r.prepare(ctx, s, w.Metadata.Namespace)
	if err == nil && r.Rollback {
		err = r.putBack(ctx, s, w)
	}
	if err != nil {
		return err
	}
	live, err := r.judge(ctx, s, w, wait)
	if err == nil && r.Rollback {
		return r.recordPassed(ctx, s, live)
	}
	return err
}

// JudgeEarly is the gate and its failure step, for a write whose Service and autoscaler may never follow.
// services are those that have. A release that passes here is not recorded, since Judge is still to come.
func (r *Safe) JudgeEarly(ctx context.Context, s Session, written Write, services []string) error {
	w, err := decode[Workload](written.Stored)
	if err != nil {
		return err
	}
	wait, err := r.Rollout(ctx)
	if err != nil {
		return err
	}
	wait.Services = services
	if _, err := r.judge(ctx, s, w, wait); err != nil {
		return r.OnFailure(ctx, s, w, err)
	}
	return nil
}

// judge waits and checks. It returns the workload that has passed.
func (r *Safe) judge(ctx context.Context, s Session, w *Workload, wait Rollout) (*Workload, error) {
	r.wait, wait = wait, r.patient(wait)
	wait.Options.Soak = max(wait.Options.Soak, r.Soak)
	if err := wait.Wait(ctx, s, w); err != nil {
		return nil, err
	}
	if err := r.Sweep(ctx, s); err != nil {
		return nil, err
	}
	live, err := w.live(ctx, s)
	if err != nil || r.proven || len(r.Checks) == 0 {
		return live, err
	}
	if expected, err := expectsNewPods(ctx, s, live); err != nil || !expected {
		return live, err
	}
	return live, r.notify(checker{r, s, live, wait.Options}.runAll(ctx, r.Checks))
}

// expectsNewPods is false at zero replicas, with a partition above them all, and for a DaemonSet that fits no node.
func expectsNewPods(ctx context.Context, s Session, w *Workload) (bool, error) {
	switch w.Kind {
	case rollout.KindStatefulSet:
		set, err := cluster.StatefulSets.In(s.Cluster, w.Metadata.Namespace).Get(ctx, w.Metadata.Name)
		return err == nil && set.Status.UpdatedReplicas > 0, err
	case rollout.KindDaemonSet:
		set, err := cluster.DaemonSets.In(s.Cluster, w.Metadata.Namespace).Get(ctx, w.Metadata.Name)
		return err == nil && set.Status.DesiredNumberScheduled > 0, err
	default:
		return ptr.Deref(w.Spec.Replicas, 1) > 0, nil
	}
}

// OnFailure is a FailureStep.
func (r *Safe) OnFailure(ctx context.Context, s Session, w *Workload, verdict error) error {
	if !r.prepared {
		return verdict
	}
	r.SweepAnyway(ctx, s)
	if r.Rollback {
		return r.rollBack(ctx, s, w, verdict)
	}
	return verdict
}
