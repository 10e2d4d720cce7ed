package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// lookUps is how often the objects are looked for. client-go itself honours a Retry-After.
const lookUps = 5

// persistently rides out an API server that fails for a moment.
func persistently[T any](ctx context.Context, lookUp func() (T, error)) (T, error) {
	for attempt := 1; ; attempt++ {
		found, err := lookUp()
		if !mayPass(err) {
			return found, err
		} else if attempt == lookUps {
			return found, &rollout.InfrastructureError{Err: err}
		}
		select {
		case <-ctx.Done():
			return found, err
		case <-time.After(100 * time.Millisecond << attempt):
		}
	}
}

func mayPass(err error) bool {
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return status.ErrStatus.Code == http.StatusTooManyRequests || status.ErrStatus.Code >= http.StatusInternalServerError
	}
	return errors.As(err, new(*net.OpError)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err)
}
