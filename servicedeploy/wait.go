package servicedeploy

import (
	"maps"
	"slices"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Wait says who waits for a rollout.
type Wait int

// The ways to wait.
const (
	// WaitByGate fails a bad release in seconds and says why. It is the default. Where it cannot
	// know the provider's cluster, the provider waits instead.
	WaitByGate Wait = iota
	// WaitByProvider leaves the wait to Pulumi's Kubernetes provider.
	WaitByProvider
	// WaitNever counts a workload as done once the cluster has accepted it.
	WaitNever
)

// WithWait chooses who waits for the rollout.
func (b *ServiceDeployment) WithWait(wait Wait) *ServiceDeployment {
	way, ok := map[Wait]stored.Waiter{WaitByGate: stored.ByGate, WaitByProvider: stored.ByProvider, WaitNever: stored.ByNobody}[wait]
	if !ok {
		b.problems().Addf("WithWait", "%d is not a way to wait; use WaitByGate, WaitByProvider or WaitNever", wait)
	}
	b.settings().Waiter = way
	return b
}

// WithTimeout bounds the wait for a rollout or a Job. The default is 10 minutes, or a minute past
// a Job's deadline if that is longer.
func (b *ServiceDeployment) WithTimeout(timeout time.Duration) *ServiceDeployment {
	if timeout < time.Second {
		b.problems().Addf("WithTimeout", "%s is too short for any rollout; pass a duration such as 5*time.Minute", timeout)
		return b
	}
	b.setTimeout(timeout)
	return b
}

func (b *ServiceDeployment) setTimeout(timeout time.Duration) {
	b.settings().Rollout.Timeout = timeout
	b.model().Workload.Timeout = timeout
}

// WithRolloutOptions tunes the gate: its graces, the restarts it tolerates, and further values to
// mask. A zero Timeout leaves the timeout as it is.
func (b *ServiceDeployment) WithRolloutOptions(options rollout.Options) *ServiceDeployment {
	checkRolloutOptions(b.problems(), "WithRolloutOptions", options)
	settings := b.settings()
	if options.Timeout == 0 {
		options.Timeout = settings.Rollout.Timeout
	}
	options.Mask, options.KnownSecrets = slices.Clone(options.Mask), maps.Clone(options.KnownSecrets)
	settings.Rollout = options
	b.setTimeout(options.Timeout)
	return b
}

// checkRolloutOptions reports at preview what a wait would refuse later.
func checkRolloutOptions(problems *problem.List, call string, options rollout.Options) {
	if err := waitopts.Options(options).Validate(); err != nil {
		problems.Addf(call, "rollout: %v", err)
	}
}

// WithLogStreaming prints the masked output of the new pods while the gate waits.
func (b *ServiceDeployment) WithLogStreaming() *ServiceDeployment {
	b.settings().StreamLogs = true
	return b
}
