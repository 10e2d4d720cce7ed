// Package configmaps makes Kubernetes ConfigMaps for pods to read, and refers to those that exist.
// It is package secrets for values that are not secret.
//
// A ConfigMap is immutable and auto-named: changing a value makes a new ConfigMap, rolls the pods
// that use it, and deletes the old one only after they are ready. A Pulumi secret among the values
// is an error, because a ConfigMap would hold it in plain text.
package configmaps
