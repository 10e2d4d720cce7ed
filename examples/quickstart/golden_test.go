package main

import (
	"testing"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit/registered"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestAnUpgradeReplacesNothing(t *testing.T) {
	testkit.Identities(t, "testdata/identities.golden", deploytest.Run(t, program).Identities())
}

func TestAnUpgradeChangesNothing(t *testing.T) {
	testkit.Stored(t, "testdata/rendered.golden", registered.YAML(t, registered.Run(t, program, nil)))
}
