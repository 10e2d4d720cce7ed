// Package gate connects a Pulumi program to the cluster that its provider uses. It holds the
// marker that waits for a rollout, and the hooks that prepare a workload for an update.
//
// Every request is made from a resource hook. The engine calls hooks only when it creates or
// updates their resource, so previews, refreshes, destroys, mocks and unchanged updates make none.
package gate
