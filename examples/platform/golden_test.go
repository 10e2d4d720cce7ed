package main

import (
	"testing"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/golden"
)

func TestAnUpgradeReplacesNothing(t *testing.T) {
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			golden.Identities(t, "testdata/"+string(m)+".golden", deploy(t, m).Identities())
		})
	}
}
