// Package rollout waits for Kubernetes rollouts, fails in seconds when one is
// broken, and says why. It does not depend on Pulumi.
//
// [Wait] follows a Deployment, StatefulSet, DaemonSet or Job until it is ready
// or has failed, and [WaitForCondition] follows a condition on any object. Use
// one [Waiter] for many waits, so that they share their watches.
//
// A wait that does not succeed returns an [*Error]: the pod and container, the
// [Reason], the exit code, the last output and the events that matter, with the
// values of the pod's Secrets masked.
//
// [Judge] gives the same verdicts without I/O, for callers that already have
// the objects.
package rollout
