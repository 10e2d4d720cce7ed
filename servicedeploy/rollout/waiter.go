package rollout

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/feed"
)

// Waiter waits on one cluster. It is safe for concurrent use, and waits that
// overlap share their watches.
type Waiter struct {
	config *rest.Config

	mu      sync.Mutex
	session *session
	waits   int
}

// session lasts while any wait does.
type session struct {
	client *api.Client
	hub    *feed.Hub
}

// NewWaiter makes no request and starts no goroutine. A Waiter needs no
// closing: its watches and connections end with the last wait that uses them.
// The config's Timeout, QPS and rate limiter are not used.
func NewWaiter(config *rest.Config) (*Waiter, error) {
	if config == nil || config.Host == "" {
		return nil, errors.New("rollout: the rest.Config names no cluster: load one with clientcmd or rest.InClusterConfig")
	}
	w := &Waiter{config: rest.CopyConfig(config)}
	if _, err := w.acquire(); err != nil {
		return nil, err
	}
	w.release()
	return w, nil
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

func (w *Waiter) acquire() (*session, error) {
	if w == nil || w.config == nil {
		return nil, errors.New("rollout: the Waiter has no cluster: make it with NewWaiter")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waits == 0 {
		client, err := api.New(w.config)
		if err != nil {
			return nil, fmt.Errorf("rollout: the rest.Config cannot be used: %w", err)
		}
		w.session = &session{client: client, hub: feed.NewHub(client)}
	}
	w.waits++
	return w.session, nil
}

func (w *Waiter) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waits--; w.waits == 0 {
		w.session.client.Close()
		w.session = nil
	}
}
