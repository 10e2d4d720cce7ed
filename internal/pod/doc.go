// Package pod is the plain model of a pod behind packages podbuilder and servicedeploy. It turns
// the model into a k8s.io/api template, validates templates, and merges them. It does no I/O and
// registers nothing.
package pod
