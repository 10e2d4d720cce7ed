// Package drift finds and repairs differences between a cluster and a Pulumi stack's program, through the
// Automation API. It needs the pulumi CLI and no hosted service.
//
// [Check] changes neither the cluster nor the state. [Repair] puts back what was deployed. It never
// deploys a change to the program, and never undoes a suspension or an autoscaler's replica count.
// [Func] runs either from a sync loop.
//
// Reports and errors name resources and fields, and never hold a value.
package drift
