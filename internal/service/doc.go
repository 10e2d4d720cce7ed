// Package service is the plain model behind the ServiceDeployment builder. It validates a
// [Definition] and renders it to a [Plan] of k8s.io/api objects. It does no I/O and registers
// nothing.
package service
