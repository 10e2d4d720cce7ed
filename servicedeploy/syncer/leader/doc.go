// Package leader runs a sync loop in one of several replicas at a time, with client-go's leader election
// on a Lease.
//
// It is a package of its own because leader election links the whole Kubernetes clientset.
package leader
