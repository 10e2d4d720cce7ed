package suspend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Client suspends and resumes the workloads of one cluster. It is safe for concurrent use.
type Client struct {
	cluster        *cluster.Cluster
	waitForRollout func(context.Context, rollout.Target, rollout.Options) error
	pollInterval   time.Duration
	// polling counts the workloads that are being polled.
	polling atomic.Int32
}

// NewClient returns a client for the cluster. It makes no request, and needs no closing.
// The config's Timeout, QPS and rate limiter are not used.
func NewClient(config *rest.Config) (*Client, error) {
	if config == nil {
		return nil, errors.New("suspend: the config is nil: load one with clientcmd or rest.InClusterConfig")
	}
	api, err := cluster.New(config)
	if err != nil {
		return nil, fmt.Errorf("suspend: %w", err)
	}
	waiter, err := rollout.NewWaiter(config)
	if err != nil {
		return nil, fmt.Errorf("suspend: %w", err)
	}
	return &Client{cluster: api, waitForRollout: waiter.Wait, pollInterval: 500 * time.Millisecond}, nil
}

// Suspend takes a workload to zero replicas, or pauses a CronJob, and waits until its pods are gone. A
// workload that does not exist counts as suspended.
func (c *Client) Suspend(ctx context.Context, workload Workload, options Options) (Result, error) {
	return c.one(ctx, suspending, workload, options)
}

// Resume undoes [Client.Suspend], and waits until the workload's pods are ready.
func (c *Client) Resume(ctx context.Context, workload Workload, options Options) (Result, error) {
	return c.one(ctx, resuming, workload, options)
}

// SuspendAll suspends the Deployments, StatefulSets and CronJobs of a namespace whose own labels match a
// selector, written as for kubectl. The selector must not be empty, and may match nothing.
//
// All workloads are written before any is waited for, and one that fails does not stop the others. The
// results are sorted by kind and name. The error joins those of all workloads.
func (c *Client) SuspendAll(ctx context.Context, namespace, selector string, options Options) ([]Result, error) {
	return c.all(ctx, suspending, namespace, selector, options)
}

// ResumeAll undoes [Client.SuspendAll] and works in the same way, except that a selector that matches
// nothing is an error.
func (c *Client) ResumeAll(ctx context.Context, namespace, selector string, options Options) ([]Result, error) {
	return c.all(ctx, resuming, namespace, selector, options)
}

// action is what differs between suspending and resuming.
type action struct {
	verb        string
	missingIsOK bool
	plan        func(*object, Options) (plan, error)
	wait        func(*Client, context.Context, Result, Options) error
}

var (
	suspending = action{verb: "suspend", missingIsOK: true, plan: planSuspend, wait: (*Client).waitUntilGone}
	resuming   = action{verb: "resume", plan: planResume, wait: (*Client).waitUntilReady}
)

func (c *Client) one(ctx context.Context, a action, workload Workload, options Options) (Result, error) {
	if err := errors.Join(c.validate(), workload.validate(), options.validate()); err != nil {
		return Result{Workload: workload}, fmt.Errorf("%s: %w", a.verb, err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(options.Timeout, defaultTimeout))
	defer cancel()
	results, err := c.run(ctx, a, []Workload{workload}, options)
	return results[0], err
}

func (c *Client) all(ctx context.Context, a action, namespace, selector string, options Options) ([]Result, error) {
	if err := errors.Join(c.validate(), validateNamespace(namespace), validateSelector(selector), options.validate()); err != nil {
		return nil, fmt.Errorf("%s: %w", a.verb, err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(options.Timeout, defaultTimeout))
	defer cancel()
	workloads, err := c.find(ctx, namespace, selector)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.verb, err)
	}
	if len(workloads) == 0 && !a.missingIsOK {
		return nil, fmt.Errorf("%s: no workload in namespace %s matches %q: check both", a.verb, namespace, selector)
	}
	return c.run(ctx, a, workloads, options)
}

// run writes every workload before it waits, because one may need another to become ready.
func (c *Client) run(ctx context.Context, a action, workloads []Workload, options Options) ([]Result, error) {
	results := make([]Result, len(workloads))
	errs := make([]error, len(workloads))
	// Inside Use, all requests share one connection.
	err := c.cluster.Use(func(*cluster.Connection) error {
		for i, workload := range workloads {
			results[i], errs[i] = c.write(ctx, a, workload, options)
		}
		var waits sync.WaitGroup
		for i, result := range results {
			if errs[i] == nil && !options.NoWait {
				waits.Go(func() { errs[i] = a.wait(c, ctx, result, options) })
			}
		}
		waits.Wait()
		for i, err := range errs {
			if err != nil {
				errs[i] = fmt.Errorf("%s %s: %w", a.verb, workloads[i], err)
			}
		}
		return errors.Join(errs...)
	})
	return results, err
}

func (c *Client) find(ctx context.Context, namespace, selector string) ([]Workload, error) {
	var workloads []Workload
	for _, kind := range slices.Sorted(maps.Keys(resources)) {
		objects, err := resources[kind].In(c.cluster, namespace).Select(ctx, selector)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(objects, func(a, b object) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
		for _, o := range objects {
			workloads = append(workloads, Workload{Kind: kind, Namespace: namespace, Name: o.Metadata.Name})
		}
	}
	return workloads, nil
}

func (c *Client) validate() error {
	return invalid.If(c == nil || c.cluster == nil, "the client is not set up: make it with NewClient")
}

func validateSelector(selector string) error {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return fmt.Errorf("the selector %q is malformed: %w", selector, err)
	}
	return invalid.If(parsed.Empty(), `the selector is empty, which would match every workload: give one such as "app=api"`)
}
