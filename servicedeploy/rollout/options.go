package rollout

import "time"

// None turns off a duration or a count in [Options], where zero means the default.
const None = -1

// Options tunes a wait. The zero value gives the defaults.
type Options struct {
	// Timeout bounds the wait. The default is 10 minutes; with [None] only the
	// context ends it, and a Deployment's progress deadline does not.
	Timeout time.Duration

	// Grace is how long a problem that often heals may last: a failing image
	// pull, a missing Secret or ConfigMap, a failing mount, pods refused by a
	// quota or by admission, a kind that is not served yet. The default is 20
	// seconds; [None] fails at once.
	Grace time.Duration

	// UnschedulableGrace is how long a pod may be unschedulable. The default is
	// until the timeout, since a node may be on its way; [None] fails at once.
	UnschedulableGrace time.Duration

	// ProbeGrace is how long a container may run without passing its startup and
	// readiness probes, counted across the restarts that a probe causes. It
	// also bounds how long a readiness gate may then stay closed.
	// The default is until the timeout; [None] fails on the first probe failure
	// that the kubelet reports.
	ProbeGrace time.Duration

	// Settle is how long a container without a readiness probe must stay up,
	// counted from its start. The default is 5 seconds; [None] trusts it at once.
	Settle time.Duration

	// ToleratedRestarts is how often one container may exit without failing the
	// rollout. The default is 1; [None] fails on the first exit. An OOM kill is
	// never tolerated, and a Job has its own backoffLimit.
	ToleratedRestarts int

	// KnownSecrets holds all the values of Secrets, by Secret name. They are
	// masked, and those Secrets are not read from the cluster.
	KnownSecrets map[string][]string

	// Mask holds further values to mask.
	Mask []string

	// OnProgress receives a short status line each time it changes. It is called
	// on the goroutine that waits.
	OnProgress func(line string)

	// OnLog, when set, receives the masked output of the current revision's
	// pods. Calls come from other goroutines, one at a time, and never after the
	// wait has returned.
	OnLog func(pod, container, line string)

	// OnWarning receives a masked line with the cause when a problem that may yet
	// heal, such as a failing probe or an unschedulable pod, has lasted for 20
	// seconds. A cause is told once. It also hears of a Service in [Target] that
	// never lists the pods. It is called on the goroutine that waits.
	OnWarning func(line string)

	// Soak is how long each pod must stay ready, with or without a probe. One that
	// restarts or stops being ready before then fails the rollout. There is none
	// by default, and none for a Job.
	Soak time.Duration
}
