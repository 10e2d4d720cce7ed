package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Session is what a step works with.
type Session struct {
	// Cluster and Waiter are nil if Unreachable says why the provider's cluster is not known.
	Cluster     *cluster.Cluster
	Waiter      *rollout.Waiter
	Unreachable error
	// Progress shows a passing status line. Info and Warn print a lasting one.
	Progress, Info, Warn func(line string)
}

// Write is one create or update of an object.
type Write struct {
	// Sent is the object in the program, and SentBefore is nil unless this is an update.
	Sent, SentBefore Tree
	// Stored is the object as the server last returned it. It is nil before a create.
	Stored Tree
	// Preview says that nothing will be written. Unknown values are nil then.
	Preview bool
}

// Creates reports whether the write makes a new object.
func (w Write) Creates() bool { return w.SentBefore == nil }

// Step runs before or after a write. Its error fails the update.
type Step func(context.Context, Session, Write) error

// Steps are what one object needs around its writes. Only those before a write run in a preview.
type Steps struct{ BeforeWrite, AfterWrite []Step }

// And returns s followed by more.
func (s Steps) And(more Steps) Steps {
	return Steps{slices.Concat(s.BeforeWrite, more.BeforeWrite), slices.Concat(s.AfterWrite, more.AfterWrite)}
}

// Run runs steps up to the first error.
func Run(ctx context.Context, s Session, w Write, steps ...Step) error {
	for _, step := range steps {
		if err := step(ctx, s, w); err != nil {
			return err
		}
	}
	return nil
}

// refusal says that an update must not go on.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// precaution runs something that the update can do without, so only a refusal is an error.
func (s Session) precaution(ctx context.Context, purpose string, take func() error) error {
	if s.Unreachable != nil {
		return nil // The gate says so.
	}
	err := take()
	if err == nil || errors.As(err, new(refusal)) || ctx.Err() != nil {
		return err
	}
	s.Warn(fmt.Sprintf("Could not %s: %v", purpose, err))
	return nil
}

// conflictRetry has many steps, because a workload's status changes all through a rollout.
var conflictRetry = wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 1}
