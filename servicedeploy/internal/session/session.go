// Package session is what all work on a cluster has in common: the way there, the display, and changes to
// objects that Pulumi manages.
package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const (
	// PollInterval is the pause between two looks at something that is about to change.
	PollInterval = 250 * time.Millisecond
	// ProxyLag is how long nodes may go on routing by a Service's earlier endpoints.
	ProxyLag = 2 * time.Second
)

// Session is a cluster, and a place for messages.
type Session struct {
	// Cluster and Waiter are nil if Unreachable says why the provider's cluster is not known.
	Cluster     *cluster.Cluster
	Waiter      *rollout.Waiter
	Unreachable error
	// Namespace is that of an object which names none.
	Namespace string
	// Progress shows a passing status line. Info and Warn print a lasting one.
	Progress, Info, Warn func(line string)
}

// refusal says that an update must not go on.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refusef returns an error that stops the update, even from a precaution.
func Refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// IsRefusal reports whether err is from Refusef.
func IsRefusal(err error) bool { return errors.As(err, new(refusal)) }

// Precaution runs something that the update can do without. An error becomes a warning, unless it is a refusal
// or the API server keeps answering with errors. One that cannot be reached at all must not fail a preview.
func (s Session) Precaution(ctx context.Context, purpose string, take func() error) error {
	if s.Unreachable != nil {
		return nil // The gate says so.
	}
	err := take()
	if err == nil || IsRefusal(err) || ctx.Err() != nil || cluster.IsInfrastructure(err) && cluster.Code(err) != 0 {
		return err
	}
	s.Warn(fmt.Sprintf("Could not %s: %v", purpose, err))
	return nil
}

// Require returns an error if the cluster is not known. It is for work that the provider cannot do in the gate's place.
func (s Session) Require() error {
	if s.Unreachable == nil {
		return nil
	}
	return fmt.Errorf("the gate cannot reach the provider's cluster; set the provider's kubeconfig explicitly: %w", s.Unreachable)
}

// Sleep returns early, with an error, when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

type lingerKey struct{}

// LingeringUntil returns a context in which no wait that work can do without may last beyond end.
func LingeringUntil(ctx context.Context, end time.Time) context.Context {
	return context.WithValue(ctx, lingerKey{}, end)
}

// MayLinger returns how much of such a wait there is time for.
func MayLinger(ctx context.Context, wanted time.Duration) time.Duration {
	if end, hurried := ctx.Value(lingerKey{}).(time.Time); hurried {
		wanted = min(wanted, time.Until(end))
	}
	if deadline, hurried := ctx.Deadline(); hurried {
		wanted = min(wanted, time.Until(deadline)/3)
	}
	return max(wanted, 0)
}
