package suspend

import (
	"errors"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const defaultTimeout = 10 * time.Minute

var (
	// ErrNoSavedCount means that a workload is at zero replicas, and that its saved count is missing,
	// malformed or negative.
	ErrNoSavedCount = errors.New("no usable saved replica count")

	// ErrReversed means that someone resumed the workload while Suspend waited, or suspended it while
	// Resume waited.
	ErrReversed = errors.New("someone else reversed the change")
)

// Options adjust a call. The zero value waits for up to 10 minutes.
type Options struct {
	// Timeout limits the whole call. The default is 10 minutes. The context may end it sooner.
	Timeout time.Duration

	// NoWait returns after the write, without waiting for pods to go or to become ready.
	NoWait bool

	// FallbackReplicas is the count to resume to when none usable was saved. The default, 0, makes that
	// case an [ErrNoSavedCount].
	FallbackReplicas int32

	// ToleratedRestarts is how often a container may exit during a resume, as in [rollout.Options]. The
	// default is 1. Raise it for apps that exit until another resumed workload answers.
	ToleratedRestarts int

	// OnProgress receives a workload's status line each time it changes. It is called for several workloads at once.
	OnProgress func(workload Workload, line string)
}

func (o Options) validate() error {
	return errors.Join(
		invalid.If(o.Timeout < 0, "the Timeout %s is negative: use 0 for the default", o.Timeout),
		invalid.If(o.FallbackReplicas < 0, "the FallbackReplicas %d is negative: use 0 for no fallback", o.FallbackReplicas),
		invalid.If(o.ToleratedRestarts < rollout.None,
			"the ToleratedRestarts %d is negative: use 0 for the default, or rollout.None", o.ToleratedRestarts))
}

func (o Options) progressOf(w Workload) func(string) {
	return func(line string) {
		if o.OnProgress != nil {
			o.OnProgress(w, line)
		}
	}
}

// Result is what a call did to one workload. It describes the write, also when the wait then failed.
type Result struct {
	Workload Workload

	// Changed is true when this call wrote to the workload.
	Changed bool

	// Suspended is true when the workload was left at zero replicas or paused, or does not exist.
	Suspended bool

	// Replicas is the saved count after a suspend, and the workload's count after a resume. It is 0 for
	// a CronJob, and when a saved count is unusable.
	Replicas int32
}
