package suspend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func (c *Client) waitUntilReady(ctx context.Context, result Result, options Options) error {
	w := result.Workload
	if result.Suspended || w.Kind == CronJob {
		return nil
	}
	err := c.waitForRollout(ctx,
		rollout.Target{Kind: rollout.Kind(w.Kind), Namespace: w.Namespace, Name: w.Name},
		rollout.Options{Timeout: rollout.None, ToleratedRestarts: options.ToleratedRestarts, OnProgress: options.progressOf(w)})
	// A workload that someone has suspended again ends that wait too, because zero replicas count as ready.
	o, readErr := c.objects(w).Get(ctx, w.Name)
	if readErr == nil && o.suspended() {
		return ErrReversed
	}
	return cmp.Or(err, readErr)
}

// waitUntilGone polls, and rides out errors that may go away.
func (c *Client) waitUntilGone(ctx context.Context, result Result, options Options) error {
	c.polling.Add(1)
	defer c.polling.Add(-1)
	w, last := result.Workload, "the workload could not be read in time"
	for {
		pending, err := c.pending(ctx, w)
		switch {
		case err == nil && pending == "", isMissing(err, w):
			return nil
		case err == nil:
			if pending != last {
				options.progressOf(w)(pending)
			}
			last = pending
		case errors.Is(err, ErrReversed), apierrors.IsNotFound(err), cluster.Denied(err):
			return err
		case ctx.Err() == nil || cluster.Code(err) != 0:
			// An error that only says that the context has ended would hide what was pending.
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

// pending says what a suspend must still wait for, or returns "". It also deletes a pod that stalls a StatefulSet.
func (c *Client) pending(ctx context.Context, w Workload) (string, error) {
	o, err := c.objects(w).Get(ctx, w.Name)
	switch {
	case err != nil:
		return "", err
	case !o.suspended():
		return "", ErrReversed
	case o.Kind == CronJob && len(o.Status.Active) > 0:
		return fmt.Sprintf("Job %s is still running: delete it, or set Options.NoWait", o.Status.Active[0].Name), nil
	case o.Kind == CronJob:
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
