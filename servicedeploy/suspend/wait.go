package suspend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// check looks at a workload once, and says what is left to wait for, or "" when nothing is.
type check func(context.Context, *object) (pending string, err error)

func (c *Client) waitUntilGone(ctx context.Context, result Result, _ Options) error {
	err := c.poll(ctx, result, c.checkGone)
	if isMissing(err, result.Workload) {
		return nil
	}
	return err
}

func (c *Client) waitUntilReady(ctx context.Context, result Result, options Options) error {
	w := result.Workload
	if result.Suspended || w.Kind == CronJob {
		return nil
	}

	// A workload that is suspended again ends the wait at once, and not when its pods are gone.
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		err := c.poll(ctx, result, func(context.Context, *object) (string, error) { return "not reversed", nil })
		if errors.Is(err, ErrReversed) {
			cancel(err)
		}
	})

	err := c.waitForRollout(ctx,
		rollout.Target{Kind: rollout.Kind(w.Kind), Namespace: w.Namespace, Name: w.Name},
		rollout.Options{Timeout: rollout.None, ToleratedRestarts: options.ToleratedRestarts})
	if err == nil {
		// Zero replicas is ready too, and the watcher may not have seen it yet.
		err = c.poll(ctx, result, func(context.Context, *object) (string, error) { return "", nil })
	}
	if err != nil && errors.Is(context.Cause(ctx), ErrReversed) {
		return ErrReversed
	}
	return err
}

// poll runs the check until it passes, and rides out errors that may go away.
func (c *Client) poll(ctx context.Context, result Result, check check) error {
	last := "the workload could not be read in time"
	for {
		var pending string
		o, err := c.get(ctx, result.Workload)
		if err == nil {
			if o.suspended() != result.Suspended {
				return ErrReversed
			}
			pending, err = check(ctx, o)
		}
		switch {
		case err == nil && pending == "":
			return nil
		case err == nil:
			last = pending
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return err
		case !outOfTime(ctx, c.pollInterval):
			last = err.Error()
		}
		if err := sleep(ctx, c.pollInterval); err != nil {
			return fmt.Errorf("%w: %s", err, last)
		}
	}
}

// outOfTime reports whether a request's error may be due to the deadline alone. The client's rate limiter
// refuses requests shortly before it.
func outOfTime(ctx context.Context, margin time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && time.Until(deadline) < margin
}

func (c *Client) checkGone(ctx context.Context, o *object) (string, error) {
	if o.Kind == CronJob {
		if len(o.Status.Active) > 0 {
			return fmt.Sprintf("Job %s is still running: delete it, or set Options.NoWait", o.Status.Active[0].Name), nil
		}
		return "", nil
	}

	owners, err := c.podOwners(ctx, o)
	if err != nil {
		return "", err
	}
	// Until the controllers have seen the change they may create a pod, so an empty list proves nothing.
	if !o.observed() || slices.ContainsFunc(owners, func(owner object) bool { return !owner.observed() || !owner.suspended() }) {
		return "its controller has not acted on the change", nil
	}
	pods, err := listSelected[corev1.Pod](ctx, c.pods(o), o)
	if pods = livePods(pods, owners); err != nil || len(pods) == 0 {
		return "", err
	}
	if pod := stalledPod(o, pods); pod != nil {
		err := c.pods(o).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return "", fmt.Errorf("deleting the unready pod that stalls it: %w", err)
		}
	}
	return "pods remain: " + describePods(pods), nil
}

// podOwners returns the direct owners of a workload's pods.
func (c *Client) podOwners(ctx context.Context, o *object) ([]object, error) {
	if o.Kind == StatefulSet {
		return []object{*o}, nil
	}
	resource := c.api.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets")).Namespace(o.Metadata.Namespace)
	sets, err := listSelected[object](ctx, resource, o)
	return slices.DeleteFunc(sets, func(set object) bool { return !metav1.IsControlledBy(&set.Metadata, &o.Metadata) }), err
}

func (c *Client) pods(o *object) dynamic.ResourceInterface {
	return c.api.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(o.Metadata.Namespace)
}

func listSelected[T any](ctx context.Context, resource dynamic.ResourceInterface, o *object) ([]T, error) {
	selector, err := metav1.LabelSelectorAsSelector(o.Spec.Selector)
	if err != nil {
		return nil, err
	}
	return listAs[T](ctx, resource, selector.String())
}
