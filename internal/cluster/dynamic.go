package cluster

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// WithDynamic lends read a quiet, unthrottled dynamic client on the same
// connections, and reports its failure as that of request r.
func (c *Connection) WithDynamic(ctx context.Context, r Request, read func(context.Context, dynamic.Interface) error) error {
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
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return c.noteRestart(statusError(r, status.ErrStatus))
	}
	return &Error{Request: r, Err: err}
}
