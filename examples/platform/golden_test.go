package main

import (
	"maps"
	"testing"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit/registered"
)

func TestAnUpgradeReplacesNothing(t *testing.T) {
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			testkit.Identities(t, "testdata/"+string(m)+".golden", deploy(t, m).Identities())
		})
	}
}

func TestAnUpgradeChangesNothing(t *testing.T) {
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			config := map[string]string{"mode": string(m), "livePayments": "true"}
			maps.Copy(config, secretConfig)
			testkit.Stored(t, "testdata/"+string(m)+".rendered.golden", registered.YAML(t, registered.Run(t, program, config)))
		})
	}
}
