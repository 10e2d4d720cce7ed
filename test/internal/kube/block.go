//go:build e2e

package kube

import (
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Block rejects connections from the node to one port of a pod, as a NetworkPolicy can. The API server runs there too.
func Block(t testing.TB, podIP string, port int) (lift func()) {
	Config(t) // It fails outside the lab's own network.
	change := func(how string) {
		rule := []string{"OUTPUT", "-d", podIP, "-p", "tcp", "--dport", strconv.Itoa(port), "-j", "REJECT"}
		output, err := exec.CommandContext(t.Context(), "iptables", slices.Concat([]string{"--wait", how}, rule)...).CombinedOutput()
		assert.NoError(t, err, "%s", output)
	}
	change("--insert")
	return func() { change("--delete") }
}
