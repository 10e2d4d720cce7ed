//go:build e2e

package kube

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// OpenSchema is the schema of an object that may hold anything.
const OpenSchema = `{type: object, x-kubernetes-preserve-unknown-fields: true}`

// Kind is a namespaced custom resource, in a group that one test has to itself.
type Kind struct {
	Name string
	// Group is for a kind that the library itself makes. Only one test may define it.
	Group string
	// Subresources and Schema are YAML. The defaults are a status subresource and [OpenSchema].
	Subresources, Schema string
}

// Group is the API group of the kinds that are defined for a namespace.
func Group(namespace string) string { return strings.ReplaceAll(namespace, "-", "") + ".example.com" }

// Define installs a kind for the test that owns the namespace, and returns once clients can discover it,
// which is later than its definition is Established.
func Define(t testing.TB, namespace string, kind Kind) schema.GroupVersionResource {
	t.Helper()
	plural := strings.ToLower(kind.Name) + "s"
	resource := schema.GroupVersionResource{Group: cmp.Or(kind.Group, Group(namespace)), Version: "v1", Resource: plural}
	name := resource.GroupResource().String()
	Apply(t, namespace, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: Namespaced
  names: {plural: %s, kind: %s}
  versions: [{name: v1, served: true, storage: true, subresources: %s, schema: {openAPIV3Schema: %s}}]
`, name, resource.Group, resource.Resource, kind.Name, cmp.Or(kind.Subresources, `{status: {}}`), cmp.Or(kind.Schema, OpenSchema)))
	t.Cleanup(func() { Kubectl(t, "delete", "crd", name, "--wait=false") })

	Eventually(t, name+" is served", func() bool {
		return exec.CommandContext(t.Context(), "kubectl", "get", name, "--namespace", namespace).Run() == nil
	})
	return resource
}
