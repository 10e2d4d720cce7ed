package rollout

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
)

// Waiter waits on one cluster. It is safe for concurrent use, and waits that
// overlap share their watches.
type Waiter cluster.Cluster

// NewWaiter makes no request and starts no goroutine. A Waiter needs no
// closing: its watches and connections end with the last wait that uses them.
// The config's Timeout, QPS and rate limiter are not used.
func NewWaiter(config *rest.Config) (*Waiter, error) {
	if config == nil || config.Host == "" {
		return nil, errors.New("rollout: the rest.Config names no cluster: load one with clientcmd or rest.InClusterConfig")
	}
	c, err := cluster.New(config)
	if err != nil {
		return nil, fmt.Errorf("rollout: %w", err)
	}
	return (*Waiter)(c), nil
}

// Wait is [Waiter.Wait] for a single use.
func Wait(ctx context.Context, config *rest.Config, target Target, opts Options) error {
	w, err := NewWaiter(config)
	if err != nil {
		return err
	}
	return w.Wait(ctx, target, opts)
}

// WaitForCondition is [Waiter.WaitForCondition] for a single use.
func WaitForCondition(ctx context.Context, config *rest.Config, condition Condition, opts Options) error {
	w, err := NewWaiter(config)
	if err != nil {
		return err
	}
	return w.WaitForCondition(ctx, condition, opts)
}
