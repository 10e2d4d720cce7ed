package servicedeploy

import (
	"cmp"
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
	// WaitAlways is WaitByGate on every update, changed or not, so that nothing deploys on top of a
	// service that has gone down since its release. Every preview then shows an update of its marker.
	WaitAlways
)

// WithWait chooses who waits for the rollout.
func (b *ServiceDeployment) WithWait(wait Wait) *ServiceDeployment {
	waiter, ok := map[Wait]stored.Waiter{
		WaitByGate: stored.ByGate, WaitAlways: stored.ByGate, WaitByProvider: stored.ByProvider, WaitNever: stored.ByNobody,
	}[wait]
	if !ok {
		b.problems().Addf("WithWait", "%d is not a way to wait; use WaitByGate, WaitAlways, WaitByProvider or WaitNever", wait)
	}
	b.settings().Waiter, b.settings().Always = waiter, wait == WaitAlways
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
	b.model().Workload.Timeout = waitopts.Options{Timeout: timeout}.Limits().Timeout
}

// ReadyWithin fails a release whose pod has been unschedulable, or has not passed its probes and
// readiness gates, for that long. By default the gate warns after 20 seconds and waits until the
// timeout, since both may yet heal. It changes no pod.
func (b *ServiceDeployment) ReadyWithin(limit time.Duration) *ServiceDeployment {
	if limit < time.Second {
		b.problems().Addf("ReadyWithin", "%s is too short for any pod; pass a duration such as 30*time.Second", limit)
		return b
	}
	options := &b.settings().Rollout
	options.ProbeGrace, options.UnschedulableGrace, b.state().readyWithin = limit, limit, limit
	return b
}

// WithRolloutOptions tunes the gate: its graces, the restarts it tolerates, and further values to
// mask. Where a field is zero, what WithTimeout or ReadyWithin set stays.
func (b *ServiceDeployment) WithRolloutOptions(options rollout.Options) *ServiceDeployment {
	checkRolloutOptions(b.problems(), "WithRolloutOptions", options)
	settings := b.settings()
	if options.Timeout == 0 {
		options.Timeout = settings.Rollout.Timeout
	}
	options.ProbeGrace = cmp.Or(options.ProbeGrace, b.state().readyWithin)
	options.UnschedulableGrace = cmp.Or(options.UnschedulableGrace, b.state().readyWithin)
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
