// Package release holds the steps that run on the cluster during an update, and knows nothing of Pulumi.
//
// [Steps] run before and after one object is written. A [Gate] judges the workload once all objects
// are, and has the steps for a failure.
package release
