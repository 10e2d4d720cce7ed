package api

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// WithDynamic lends read a quiet, unthrottled dynamic client on the same
// connections, and reports its failure as that of request r.
func (c *Client) WithDynamic(ctx context.Context, r Request, read func(context.Context, dynamic.Interface) error) error {
	client, err := dynamic.NewForConfigAndClient(&rest.Config{Host: c.base.String(), QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}, c.http)
	if err != nil {
		return err
	}
	// The zero Logger discards.
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, klog.Logger{}), answerTimeout)
	defer cancel()
	if err = read(ctx, client); err == nil {
		return nil
	}
	failure := &Error{Request: r, Err: err}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		failure = StatusError(r, status.ErrStatus)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	failure.restarting = time.Since(c.unreachable) < restartWindow
	return failure
}
