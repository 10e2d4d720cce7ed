package takeover

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const (
	deadlinePath = "/spec/progressDeadlineSeconds"
	selectorPath = "/spec/selector"
	// holdSeconds is a minReadySeconds that no rollout waits out, and that keeps the old pods meanwhile.
	holdSeconds = 24 * 60 * 60
	// drainDelay is how long proxies get to stop sending requests to the old pods.
	drainDelay = 5 * time.Second
	// stopPatience bounds the wait for the controller to stop them.
	stopPatience = time.Minute
)

// Drain replaces the pods of an adopted Deployment that have no preStop hook. Such a pod stops while proxies still send it
// requests. So all new pods start beside the old ones, the Services turn to the new ones, and only then do the old ones stop.
type Drain struct {
	*Takeover
	Service string
	// Wait returns why the pods of a workload will not be ready.
	Wait func(context.Context, session.Session, *workload.Workload) error
}

// Step comes last before the workload's write, which then has no pod left to replace.
func (d Drain) Step(ctx context.Context, s session.Session, w steps.Write) error {
	if w.Preview || w.Creates() || !IsForeign(w.Stored) || w.Sent["kind"] != string(rollout.KindDeployment) {
		return nil
	}
	found, foundErr := d.Found()
	next, nextErr := workload.From(w.Sent)
	if err := errors.Join(foundErr, nextErr); err != nil {
		return err
	}
	live, err := next.Live(ctx, s)
	noSurge := slices.Contains([]any{0.0, "0%"}, session.Field(w.Sent, "/spec/strategy/rollingUpdate/maxSurge"))
	if live == nil || noSurge || next.Recreates() || next.Asleep() || session.Field(live.Tree, "/spec/paused") == true {
		return err
	}
	if old, err := oldPods(ctx, s, live); err != nil || !slices.ContainsFunc(old, stopsAtOnce) {
		return err
	}
	services, err := ownServices(ctx, s, live, found)
	if err != nil || len(services) == 0 {
		return err
	}
	written, err := session.Alike[session.Tree](s, &live.Object).DryRun(true).Apply(ctx, live.Name, w.Sent, w.Manager(), true)
	if err != nil {
		return err
	}
	return d.replace(ctx, s, w.Stored, *written, services)
}

// ownServices are those that the program adopts, and any other that leads to no other workload's pods.
func ownServices(ctx context.Context, s session.Session, live *workload.Workload, found Found) (own []corev1.Service, _ error) {
	services, err := live.Services(ctx, s, live.Spec.Template.Labels)
	for _, service := range services {
		if found.hasService(service.Name) {
			own = append(own, service)
			continue
		}
		pods, failure := cluster.Pods.In(s.Cluster, live.Namespace).List(ctx, service.Spec.Selector)
		shared := slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return !labels.SelectorFromSet(live.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels))
		})
		if err = errors.Join(err, failure); !shared {
			own = append(own, service)
		}
	}
	return own, err
}

func stopsAtOnce(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Lifecycle == nil || c.Lifecycle.PreStop == nil })
}

// oldPods are those that run and that the library did not make.
func oldPods(ctx context.Context, s session.Session, live *workload.Workload) ([]corev1.Pod, error) {
	pods, err := live.Pods(ctx, s)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return stored.HasMember(pod.Labels) || pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning
	}), err
}

// replace leaves the Deployment as it was imported if it fails. written is what Pulumi's write will make of it.
func (d Drain) replace(ctx context.Context, s session.Session, imported, written session.Tree, services []corev1.Service) error {
	object := metadataOf(written)
	tree, err := session.Amend(ctx, s, object, session.Fields{
		session.TemplatePath: session.Field(written, session.TemplatePath), workload.MinReadyPath: holdSeconds, deadlinePath: holdSeconds + 1,
		"/spec/strategy": session.Tree{"type": "RollingUpdate", "rollingUpdate": session.Tree{"maxSurge": "100%", "maxUnavailable": 0}},
	})
	if err != nil {
		return err
	}
	held, err := workload.From(tree)
	if err == nil {
		seconds, _ := session.Field(written, workload.MinReadyPath).(float64)
		err = d.awaitNewPods(ctx, s, held, time.Duration(seconds)*time.Second)
	}
	if reason := workload.ReasonOf(err); reason == rollout.ReasonFailedCreate || reason == rollout.ReasonUnschedulable {
		s.Warn("There is no room for the new pods beside the old ones. Those have no preStop hook, so a few requests may fail as they stop.")
		return nil
	} else if err == nil {
		err = d.stopOldPods(ctx, s, held, written, services)
	}
	if err != nil {
		_, failure := session.PutBack(ctx, s, object, session.Fields{session.TemplatePath: session.Field(imported, session.TemplatePath)})
		return errors.Join(workload.WithoutCommand(err), failure)
	}
	return nil
}

// awaitNewPods returns once they have all been ready for minReady. The wait for the rollout can only fail, since that is held.
func (d Drain) awaitNewPods(ctx context.Context, s session.Session, held *workload.Workload, minReady time.Duration) error {
	judged, stop := context.WithCancel(ctx)
	defer stop()
	verdict := make(chan error, 1)
	go func() {
		verdict <- d.Wait(judged, s, held)
		stop()
	}()
	short := time.Now()
	ready := wait.PollUntilContextCancel(judged, session.PollInterval, true, func(ctx context.Context) (bool, error) {
		live, _ := held.Live(ctx, s) // The wait reports what lasts.
		if pods, _ := held.NewPods(ctx, s); live == nil || len(pods) < int(live.Count()) {
			short = time.Now()
		}
		return time.Since(short) > max(minReady, session.ProxyLag), nil
	})
	stop()
	if err := <-verdict; ready != nil {
		return cmp.Or(err, ctx.Err())
	}
	return nil
}

// stopOldPods keeps the Services from leading to them until they are on their way out.
func (d Drain) stopOldPods(
	ctx context.Context, s session.Session, held *workload.Workload, written session.Tree, services []corev1.Service,
) (err error) {
	selectAlso := func(more labels.Set) (err error) {
		for _, service := range services {
			selector := stored.WithoutMembers(service.Spec.Selector) // An update that was killed may have left one.
			err = errors.Join(err, d.setSelector(ctx, s, service, labels.Merge(selector, more)))
		}
		return err
	}
	defer func() { err = errors.Join(err, selectAlso(nil)) }()
	s.Progress("waiting until no more requests are sent to the old pods")
	if err := cmp.Or(selectAlso(stored.MemberLabel(d.Service)), session.Sleep(ctx, drainDelay)); err != nil {
		return err
	}
	release := session.Fields{workload.MinReadyPath: session.Field(written, workload.MinReadyPath)}
	if _, err := session.Amend(ctx, s, &held.Object, release); err != nil {
		return err
	}
	// If they stay, a new pod has failed, and the gate says why.
	_ = wait.PollUntilContextTimeout(ctx, session.PollInterval, stopPatience, true, func(ctx context.Context) (bool, error) {
		old, err := oldPods(ctx, s, held)
		return len(old) == 0 && err == nil, nil
	})
	return nil
}

// setSelector amends a Service that Pulumi is about to write. Any other must not get Pulumi's field manager, or it
// could not be adopted later.
func (d Drain) setSelector(ctx context.Context, s session.Session, service corev1.Service, selector labels.Set) error {
	object := &session.Object{ObjectMeta: service.ObjectMeta}
	object.APIVersion, object.Kind = "v1", kindService
	found, err := d.Found()
	if err == nil && found.hasService(service.Name) {
		_, err = session.Amend(ctx, s, object, session.Fields{selectorPath: selector})
	} else if err == nil {
		change := session.Tree{}
		for key := range stored.MemberLabel(d.Service) {
			if change[key] = nil; selector.Has(key) {
				change[key] = selector[key]
			}
		}
		_, err = cluster.Services.In(s.Cluster, service.Namespace).Patch(context.WithoutCancel(ctx), service.Name, types.MergePatchType,
			session.Tree{"spec": session.Tree{"selector": change}}, stored.AdoptingManager)
	}
	return err
}
