// Package kubernetes and those below it stand in for Pulumi's Kubernetes SDK when the lab builds its provider.
//
// The provider imports the SDK only for its YAML, Helm and Kustomize components. The library uses none of them, and
// the SDK is the largest part of the build.
package kubernetes

// UntypedArgs is an object of any kind.
type UntypedArgs map[string]any
