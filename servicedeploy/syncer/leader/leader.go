package leader

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1" //nolint:depguard // Leader election links the clientset anyway.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
)

const (
	defaultDuration = 15 * time.Second
	minDuration     = 2 * time.Second
)

// ErrLost is returned by [Run] when the lease could not be renewed. Exit, or call Run again.
var ErrLost = errors.New("the lease could not be renewed, so another replica may lead now")

// Options says which Lease the replicas share.
type Options struct {
	// Namespace and Name name the Lease, which is created if need be. Both are required.
	Namespace, Name string
	// Duration is how long the others wait after the leader dies, in whole seconds and at least two.
	// The default is 15 s. A leader that cannot renew has about a fifth of it to stop its work.
	Duration time.Duration
	// Logger is [slog.Default] by default.
	Logger *slog.Logger
}

// Run waits until this replica leads, calls work, and returns what work returns. It returns nil if ctx
// ends before that.
//
// The context given to work ends with ctx, or when the lease is lost. The lease is renewed until work has
// returned and is then released, so a successor starts at once and not before.
func Run(ctx context.Context, config *rest.Config, opts Options, work func(context.Context) error) error {
	opts, err := opts.resolve()
	if config == nil || work == nil {
		err = errors.Join(err, errors.New("leader election needs a rest config and a function to run: pass both"))
	}
	if err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.Timeout = opts.Duration / 3 // One hung request must not use up the time to renew.
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("making a client for leader election: %w", err)
	}
	host, _ := os.Hostname() // Only a hint for people: the random part makes the identity unique.
	return run(ctx, &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: opts.Namespace, Name: opts.Name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
	}, opts, work)
}

func (o Options) resolve() (Options, error) {
	o.Duration = cmp.Or(o.Duration, defaultDuration)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o, errors.Join(
		invalid.If(len(validation.IsDNS1123Label(o.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(o.Name)) > 0,
			"lease %q in namespace %q is not a valid name: set both to lower-case DNS names", o.Name, o.Namespace),
		invalid.If(o.Duration < minDuration || o.Duration%time.Second != 0,
			"lease duration %s is not usable: use whole seconds, at least %s", o.Duration, minDuration))
}

func run(ctx context.Context, lock resourcelock.Interface, opts Options, work func(context.Context) error) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: opts.Duration,
		RenewDeadline: opts.Duration * 2 / 3,
		RetryPeriod:   opts.Duration * 2 / 15,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("setting up leader election: %w", err)
	}

	// The election outlives ctx, so that the lease is held while work shuts down.
	detached := context.WithoutCancel(ctx)
	election, endElection := context.WithCancel(logr.NewContextWithSlogLogger(detached, opts.Logger))
	var electing sync.WaitGroup
	electing.Go(func() { elector.Run(election) })
	defer func() {
		endElection()
		electing.Wait()
		if elector.IsLeader() {
			release(detached, lock, opts)
		}
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		return lead(ctx, term, work)
	}
}

func lead(ctx, term context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	err := work(ctx)
	if term.Err() != nil {
		return errors.Join(ErrLost, err)
	}
	return err
}

// release stands in for client-go's ReleaseOnCancel, which after a failed renewal would give the lease
// away before work is told to stop.
func release(ctx context.Context, lock resourcelock.Interface, opts Options) {
	ctx, cancel := context.WithTimeout(ctx, opts.Duration/3)
	defer cancel()
	record, _, err := lock.Get(ctx)
	if err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity = ""
		err = lock.Update(ctx, *record)
	}
	if err != nil {
		opts.Logger.WarnContext(ctx, "cannot release the lease; it will expire", "lease", lock.Describe(), "error", err)
	}
}
