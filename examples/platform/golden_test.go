package main

import (
	"testing"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit"
)

func TestAnUpgradeReplacesNothing(t *testing.T) {
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			testkit.Identities(t, "testdata/"+string(m)+".golden", deploy(t, m).Identities())
		})
	}
}
