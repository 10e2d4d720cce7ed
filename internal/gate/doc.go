// Package gate connects a Pulumi program to the cluster that its provider uses. It holds the
// marker that waits for a rollout, and the hooks that prepare a workload for an update.
//
// Requests are made from resource hooks, which the engine calls only when it writes their resource, and
// once more where an update finds something left over from an earlier one.
package gate
