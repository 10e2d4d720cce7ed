package suspend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// check looks at a workload once, and says what is left to wait for, or "" when nothing is.
type check func(context.Context, *object) (pending string, err error)

func (c *Client) waitUntilGone(ctx context.Context, result Result, options Options) error {
	err := c.poll(ctx, result, c.checkGone, options.progressOf(result.Workload))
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
		err := c.poll(ctx, result, func(context.Context, *object) (string, error) { return "not reversed", nil }, nil)
		if errors.Is(err, ErrReversed) {
			cancel(err)
		}
	})

	err := c.waitForRollout(ctx,
		rollout.Target{Kind: rollout.Kind(w.Kind), Namespace: w.Namespace, Name: w.Name},
		rollout.Options{Timeout: rollout.None, ToleratedRestarts: options.ToleratedRestarts, OnProgress: options.progressOf(w)})
	if err == nil {
		// Zero replicas is ready too, and the watcher may not have seen it yet.
		err = c.poll(ctx, result, func(context.Context, *object) (string, error) { return "", nil }, nil)
	}
	if err != nil && errors.Is(context.Cause(ctx), ErrReversed) {
		return ErrReversed
	}
	return err
}

// poll runs the check until it passes, and rides out errors that may go away. progress may be nil.
func (c *Client) poll(ctx context.Context, result Result, check check, progress func(string)) error {
	c.polling.Add(1)
	defer c.polling.Add(-1)
	last := "the workload could not be read in time"
	for {
		var pending string
		o, err := c.objects(result.Workload).Get(ctx, result.Workload.Name)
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
			if progress != nil && pending != last {
				progress(pending)
			}
			last = pending
		case apierrors.IsNotFound(err), cluster.Denied(err):
			return err
		case ctx.Err() == nil || cluster.Code(err) != 0:
			// It is not just the end of the context, which would hide what was pending.
			last = err.Error()
		}
		// Each ten workloads lengthen the pause, so that a large namespace does not flood the API server.
		pause := c.pollInterval * time.Duration(1+c.polling.Load()/10)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %s", ctx.Err(), last)
		}
	}
}

func (c *Client) checkGone(ctx context.Context, o *object) (string, error) {
	if o.Kind == CronJob {
		if len(o.Status.Active) > 0 {
			return fmt.Sprintf("Job %s is still running: delete it, or set Options.NoWait", o.Status.Active[0].Name), nil
		}
		return "", nil
	}

	selector, err := metav1.LabelSelectorAsSelector(o.Spec.Selector)
	if err != nil {
		return "", err
	}
	owners, err := c.podOwners(ctx, o, selector.String())
	if err != nil {
		return "", err
	}
	// Until the controllers have seen the change they may create a pod, so an empty list proves nothing.
	if !o.observed() || slices.ContainsFunc(owners, func(owner object) bool { return !owner.observed() || !owner.suspended() }) {
		return "its controller has not acted on the change", nil
	}
	podsAPI := cluster.Pods.In(c.cluster, o.Metadata.Namespace)
	selected, err := podsAPI.Select(ctx, selector.String())
	pods := livePods(selected, owners)
	if err != nil || len(pods) == 0 {
		return "", err
	}
	if pod := stalledPod(o, pods); pod != nil {
		if err := podsAPI.Delete(ctx, pod.Name, pod.UID); err != nil && !apierrors.IsNotFound(err) {
			return "", fmt.Errorf("deleting the unready pod that stalls it: %w", err)
		}
	}
	return verdict.DescribeRemaining(pods), nil
}

// podOwners returns the direct owners of a workload's pods.
func (c *Client) podOwners(ctx context.Context, o *object, selector string) ([]object, error) {
	if o.Kind == StatefulSet {
		return []object{*o}, nil
	}
	sets, err := cluster.Resource[object](cluster.ReplicaSets).In(c.cluster, o.Metadata.Namespace).Select(ctx, selector)
	return slices.DeleteFunc(sets, func(set object) bool { return !metav1.IsControlledBy(&set.Metadata, &o.Metadata) }), err
}
