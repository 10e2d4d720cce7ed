package release

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// Observe makes as few requests as the options allow, since every service pays for it.
func (a *actor) Observe(ctx context.Context, s State) (facts Facts, err error) {
	if err := a.requireCluster(a.Session); err != nil {
		return facts, err
	}
	if a.next == nil {
		if a.next, err = a.program.Applied(ctx); err != nil || a.next == nil {
			return facts, err
		}
	}
	a.store.Session = a.Session
	if a.store.Owner, err = a.program.Owner(ctx); err != nil {
		return facts, err
	}
	look := func() error {
		facts.Asleep = a.next.Asleep()
		if a.Routed {
			var err error
			if facts.Weighted, err = a.routes().Weighted(ctx); err != nil {
				return err
			}
		}
		if !s.releasing() && s.Moment == Finished && !s.Safe && len(a.next.Writes()) == 0 && !facts.Weighted {
			return nil // No release can have left anything behind.
		}
		return errors.Join(a.observeWorkload(ctx, s, &facts), a.observeRecord(ctx, s, &facts))
	}
	if s.Safe {
		if err = look(); cluster.Denied(err) && s.FailedAt == None {
			err = cmp.Or(a.permit(ctx), err) // That names all that are missing.
		}
	} else {
		err = a.Precaution(ctx, "see what runs now", look)
	}
	if s.FailedAt == None {
		a.served, a.former = a.serving, a.live
	}
	return facts, err
}

func (a *actor) observeWorkload(ctx context.Context, s State, facts *Facts) (err error) {
	if facts.Creates = s.Moment == BeforeWrite && a.write.Creates(); !facts.Creates {
		if a.live, err = a.next.Live(ctx, a.Session); err != nil {
			return err
		}
	}
	if a.writers, err = a.Stack.Writers(ctx, a.Session, a.next); err != nil {
		return err
	}
	facts.Writers = len(a.writers) > 0
	if a.live != nil {
		// After a refresh the state has the amendment itself, and Pulumi writes the workload unless --target leaves it out.
		refreshed := session.IsAmended(a.next) && a.next.Generation == a.live.Generation && !s.Writes
		facts.TakenBack = session.IsAmended(a.live) && !refreshed
		facts.Mixed, facts.Multiplies = a.live.Mixed(), a.live.WouldMultiply(a.next.Count())
		facts.Follows = s.Writes && s.Rollback && a.mustFollow()
		if err := a.observePods(ctx, s, facts); err != nil {
			return err
		}
	}
	facts.NewPods = s.Writes && a.write.ChangesPods() || facts.TakenBack && !a.runsApplied()
	s.Facts = *facts
	facts.MustPull = len(a.imagesToPull(s)) > 0
	return nil
}

// runsApplied reports whether the live workload runs the pods that were last written.
func (a *actor) runsApplied() bool {
	applied := a.next.PodTree()
	if a.write.Stored != nil {
		applied, _ = session.Field(a.write.Stored, session.TemplatePath).(session.Tree)
	}
	return applied != nil && !a.live.Asleep() && a.live.Runs(a.live.KeepingRestart(applied))
}

func (a *actor) observePods(ctx context.Context, s State, facts *Facts) (err error) {
	if s.Did(StopWriters) {
		holders, err := a.live.PodsOn(ctx, a.Session, a.writers...)
		if err != nil {
			return err
		}
		facts.Mounts, facts.Started = slices.ContainsFunc(a.writers, a.live.SharesVolume), slices.ContainsFunc(holders, workload.HasRun)
	}
	if a.serving, err = a.live.Serving(ctx, a.Session); err != nil {
		return err
	}
	facts.Serving, facts.PortsMove = len(a.serving) > 0, a.HasServices && podWithOtherPorts(a.next, a.serving) != nil
	// A plain update that moves no port is the common case, and has nothing to find.
	if a.HasServices && (s.Safe || !s.Writes || s.FailedAt != None || facts.PortsMove || facts.Mixed || facts.TakenBack) {
		bridged, turned, err := a.ports().Amended(ctx)
		facts.Bridged, facts.Turned = len(bridged) > 0, len(turned) > 0
		if !apierrors.IsForbidden(err) { // Those credentials have not amended one.
			return err
		}
	}
	return nil
}

// podWithOtherPorts returns the spec of a pod that lacks one of the ports of next, or nil.
func podWithOtherPorts(next *workload.Workload, pods []corev1.Pod) *corev1.PodSpec {
	for _, pod := range pods {
		for _, port := range workload.Ports(&next.Spec.Template.Spec) {
			if had := workload.PortOf(&pod.Spec, intstr.FromInt32(port.ContainerPort)); had.ContainerPort == 0 || had.Name != port.Name {
				return &pod.Spec
			}
		}
	}
	return nil
}

// imagesToPull returns the containers whose images must be proven before the workload is changed.
func (a *actor) imagesToPull(s State) []corev1.Container {
	pod := &a.next.Spec.Template.Spec
	switch {
	case a.WaitedBy == stored.ByNobody || s.Asleep:
		return nil
	case s.releasing() && slices.ContainsFunc(a.writers, func(w *workload.Workload) bool { return !w.Asleep() }),
		s.replaces() && s.Serving && (a.next.StopsFirst() || s.Multiplies):
		return workload.NewImages(nil, pod)
	case !a.next.Is(workload.CronJob) || !s.Writes:
		return nil
	case a.live == nil || a.live.Asleep():
		return workload.NewImages(nil, pod)
	default:
		return workload.NewImages(&a.live.Spec.Template.Spec, pod)
	}
}

func (a *actor) observeRecord(ctx context.Context, s State, facts *Facts) (err error) {
	leftovers, err := a.store.Leftovers(ctx)
	if facts.Leftovers = len(leftovers) > 0 || facts.Weighted; err != nil {
		return err
	}
	facts.Passed = a.passed != nil && a.passed.Template != nil
	if !s.guarded() {
		return nil
	}
	written, err := a.program.Access(ctx, false)
	if err == nil {
		a.access, err = traffic.ReadAccess(ctx, a.Session, written)
	}
	facts.AccessOnTrial, facts.AccessRestored = a.access.OnTrial(), a.access.Restored()
	return err
}
