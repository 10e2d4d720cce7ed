package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func (a *actor) tryCanary(ctx context.Context) error {
	wait, err := a.rollout(ctx, false)
	if err != nil {
		return err
	}
	canary := traffic.Canary{Checker: a.checker(a.next, wait.OptionsFor(a.Session)), Asked: a.Options, Live: a.live, Ask: a.ask}
	a.proven, err = canary.Try(ctx)
	switch noRoom, crowded := errors.AsType[*traffic.NoRoom](err); {
	case err == nil:
		if a.Info("The canary has passed."); canary.MayStay() {
			return nil
		}
	case ctx.Err() != nil:
		return errors.New("the canary was interrupted and removed, and the Deployment was not changed\nThe next `pulumi up` tries again")
	case crowded && noRoom.Dispensable:
		a.Warn(fmt.Sprintf("This release rolls out without a canary, and its checks follow the rollout, because %v", err))
	default:
		removal := a.removeCanary(ctx) // At once, since users may be reaching it.
		if crowded {
			err = &cluster.InfrastructureError{Err: fmt.Errorf("%w\nMake room for one more pod", err)}
		}
		outcome := "failed"
		if cluster.IsInfrastructure(err) {
			outcome = "could not be judged"
		} else if errors.As(err, new(abortion)) {
			outcome = "was stopped"
		}
		return errors.Join(fmt.Errorf("the canary %s, so the Deployment was not changed: %w", outcome, a.notify(err)), removal)
	}
	if err = a.removeCanary(ctx); err == nil {
		err = canary.AwaitQuota(ctx)
	}
	if err == nil && a.proven == nil && a.next.StopsFirst() { // No pod may stop for an image that nothing has pulled.
		_, err = a.pull(ctx, workload.NewImages(&a.live.Spec.Template.Spec, &a.next.Spec.Template.Spec))
	}
	return err
}

// removeCanary also deletes the Jobs of a release.
func (a *actor) removeCanary(ctx context.Context) error {
	leftovers, err := a.store.Leftovers(ctx)
	return errors.Join(err, a.remove(ctx, leftovers))
}

func (a *actor) remove(ctx context.Context, leftovers []*workload.Workload) (err error) {
	isCanary := func(w *workload.Workload) bool { return w.Is(rollout.KindDeployment) }
	// A canary may have routes that the program has dropped since.
	if a.Routed || slices.ContainsFunc(leftovers, isCanary) {
		if err = a.routes().Restore(ctx); err != nil {
			leftovers = slices.DeleteFunc(leftovers, isCanary)
		}
	}
	for _, w := range leftovers {
		if isCanary(w) {
			err = errors.Join(err, traffic.Withdraw(ctx, a.Session, a.next, w))
		}
	}
	// Withdrawing can take minutes, and an interrupt meanwhile must not leave the canary behind.
	return errors.Join(err, a.store.Delete(context.WithoutCancel(ctx), leftovers))
}

// RemoveCanaryOf removes the canary that an update has left beside a workload, unless that is all that serves.
func RemoveCanaryOf(ctx context.Context, s session.Session, live *workload.Workload) error {
	named := *live
	named.Name += stored.CanarySuffix
	canary, err := named.Live(ctx, s)
	if canary == nil || canary.Labels[stored.ReleaseLabel] == "" || !stored.ShareMember(canary.Labels, live.Labels) {
		return err
	}
	// Other credentials have made it, so these may be blind to what leads there.
	if _, err := live.Services(ctx, s, nil); err != nil {
		return fmt.Errorf("the canary stays, since a Service may still lead to it: %w", err)
	}
	if serving, err := live.Serving(ctx, s); len(serving) == 0 {
		return cmp.Or(err, fmt.Errorf("the canary stays, because the %s has no ready pod; run `pulumi up`", live))
	}
	return (&actor{Session: s, next: live, store: record.Store{Session: s}}).remove(ctx, []*workload.Workload{canary})
}

// confirmImages asks the registry again for the tags that each new pod will ask it for.
func (a *actor) confirmImages(ctx context.Context) error {
	digests := workload.DigestsOf(a.proven)
	pulled, err := a.pull(ctx, slices.DeleteFunc(workload.NewImages(nil, &a.next.Spec.Template.Spec), func(c corev1.Container) bool {
		return digests[c.Name] == "" || c.ImagePullPolicy != corev1.PullAlways
	}))
	if container := digests.Moved(pulled); container != "" {
		return fmt.Errorf("the tag of container %q has moved since the canary started, so the Deployment was not changed\n"+
			"The next `pulumi up` tries the new image", container)
	}
	return err
}

func (a *actor) pull(ctx context.Context, containers []corev1.Container) ([]corev1.Pod, error) {
	options, err := a.options(ctx)
	if err != nil {
		return nil, err
	}
	node := ""
	if len(a.serving) > 0 {
		node = a.serving[0].Spec.NodeName
	}
	return a.jobs().Pull(ctx, a.next, containers, node, options)
}
