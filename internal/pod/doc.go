// Package pod is the plain model of a pod behind packages podbuilder and servicedeploy. It turns
// the model into a k8s.io/api template, and validates templates. It does no I/O.
package pod
