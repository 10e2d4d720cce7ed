package suspend

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// write reads, plans and patches until it gets through without a conflict. It has no limit on attempts
// but the context, because every status update of a busy workload causes one.
func (c *Client) write(ctx context.Context, a action, w Workload, options Options) (Result, error) {
	var backoff cluster.Backoff
	for {
		p, err := c.tryWrite(ctx, a, w, options)
		switch {
		case err == nil:
			return Result{Workload: w, Changed: p.patch != nil, Suspended: p.suspended, Replicas: p.replicas}, nil
		case isMissing(err, w):
			if a.missingIsOK {
				err = nil
			}
			return Result{Workload: w, Suspended: true}, err
		case !apierrors.IsConflict(err):
			return Result{Workload: w, Suspended: errors.Is(err, ErrNoSavedCount)}, err
		}
		if !backoff.Sleep(ctx, err) {
			return Result{Workload: w}, fmt.Errorf("%w while retrying: %w", ctx.Err(), err)
		}
	}
}

func (c *Client) tryWrite(ctx context.Context, a action, w Workload, options Options) (plan, error) {
	o, err := c.objects(w).Get(ctx, w.Name)
	if err != nil {
		return plan{}, err
	}
	p, err := a.plan(o, options)
	if err != nil || p.patch == nil {
		return p, err
	}
	_, err = c.objects(w).Patch(ctx, w.Name, types.MergePatchType, p.patch, stored.SuspendManager)
	return p, err
}

// isMissing reports whether the API server itself says that w does not exist. Any other 404, such as a
// proxy's, must not count as a suspended workload.
func isMissing(err error, w Workload) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == w.Name
}
