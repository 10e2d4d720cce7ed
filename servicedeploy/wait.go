package servicedeploy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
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

// WithTimeout bounds the whole wait for a rollout or a Job, and [rollout.None] lifts the bound. By default the
// wait ends after 10 minutes without progress, or a minute past a Job's deadline if that is longer.
//
// Above 10 minutes it also raises a Deployment's progressDeadlineSeconds. Allow for one soak for each batch of pods.
func (b *ServiceDeployment) WithTimeout(timeout time.Duration) *ServiceDeployment {
	if timeout == rollout.None {
		timeout = waitopts.Forever
	} else if timeout < time.Second {
		b.problems().Addf("WithTimeout", "%s is too short for any rollout; pass a duration such as 5*time.Minute", timeout)
		return b
	}
	b.model().Workload.Timeout = timeout
	return b
}

// engineSettings adds the timeout to the settings. It is kept in the definition, because the workload's spec depends on it.
func (b *ServiceDeployment) engineSettings() engine.Settings {
	settings := *b.settings()
	settings.Rollout.Timeout = b.model().Workload.Timeout
	if settings.Rollout.Timeout == waitopts.Forever {
		settings.Rollout.Timeout = rollout.None
	}
	return settings
}

// checkTimeouts refuses Pulumi's own timeouts for a write, which the gate would not keep to.
func checkTimeouts(problems *problem.List, opts []pulumi.ResourceOption) {
	if configref.CheckOptions(opts) != nil {
		return // The SDK may panic on an option that was refused.
	}
	if options, err := pulumi.NewResourceOptions(opts...); err == nil && options.CustomTimeouts != nil {
		if limit := cmp.Or(options.CustomTimeouts.Update, options.CustomTimeouts.Create); limit != "" {
			problems.Addf("pulumi.Timeouts", "the gate does not keep to Create or Update; remove them, and pass %s to WithTimeout", limit)
		}
	}
}

// ReadyWithin fails a release whose pod has been unschedulable, or has not passed its probes and
// readiness gates, for that long. By default the gate warns after 20 seconds and waits until the
// timeout, since both may yet heal. With a canary or a rollback, it replaces the limit that a failing
// probe gets from the old pods. It changes no pod.
func (b *ServiceDeployment) ReadyWithin(limit time.Duration) *ServiceDeployment {
	if limit < time.Second {
		b.problems().Addf("ReadyWithin", "%s is too short for any pod; pass a duration such as 30*time.Second", limit)
		return b
	}
	options := &b.settings().Rollout
	options.ProbeGrace, options.UnschedulableGrace = limit, limit
	return b
}

// WithRolloutOptions tunes the gate: its graces, the restarts it tolerates, and further values to mask.
// A ProbeGrace or UnschedulableGrace of zero keeps the earlier setting, such as that of ReadyWithin.
// Timeout and Soak must be zero: set them with WithTimeout and WithSoak.
func (b *ServiceDeployment) WithRolloutOptions(options rollout.Options) *ServiceDeployment {
	const call = "WithRolloutOptions"
	checkRolloutOptions(b.problems(), call, options)
	if options.Timeout != 0 {
		b.problems().Addf(call, "a service's timeout has its own call; remove Timeout, and pass its value to WithTimeout")
	}
	if options.Soak != 0 {
		b.problems().Addf(call, "a service's soak has its own call; remove Soak, and pass its value to WithSoak")
	}
	kept := &b.settings().Rollout
	options.ProbeGrace = cmp.Or(options.ProbeGrace, kept.ProbeGrace)
	options.UnschedulableGrace = cmp.Or(options.UnschedulableGrace, kept.UnschedulableGrace)
	options.Mask, options.KnownSecrets = slices.Clone(options.Mask), maps.Clone(options.KnownSecrets)
	*kept = options
	return b
}

// checkRolloutOptions reports at preview what a wait would refuse later.
func checkRolloutOptions(problems *problem.List, call string, options rollout.Options) {
	if err := options.Validate(); err != nil {
		problems.Addf(call, "rollout: %v", err)
	}
}

// WithLogStreaming prints the masked output of the new pods while the gate waits.
func (b *ServiceDeployment) WithLogStreaming() *ServiceDeployment {
	b.settings().StreamLogs = true
	return b
}
