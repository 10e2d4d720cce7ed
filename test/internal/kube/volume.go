//go:build e2e

package kube

import (
	"fmt"
	"testing"
)

// Volume stands in for a provisioner. It makes one volume of 1Gi in a storage class that no other
// test uses, and returns the folder that holds its data.
func Volume(t testing.TB, class string) (dir string) {
	t.Helper()
	return volume(t, class, class)
}

// Volumes is Volume for the pods of a StatefulSet.
func Volumes(t testing.TB, class string, count int) {
	t.Helper()
	for i := range count {
		volume(t, fmt.Sprint(class, "-", i), class)
	}
}

func volume(t testing.TB, name, class string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	Apply(t, "default", fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[3]s}
spec: {storageClassName: %[1]s, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: %[2]q}}
`, class, dir, name))
	t.Cleanup(func() { Kubectl(t, "delete", "pv", name, "--wait=false") })
	return dir
}
