// Package plan turns the definition of a service into an ordered list of Kubernetes objects, and finds
// every mistake on the way. It does no I/O. Each kind of workload and each attachment has a file.
package plan
