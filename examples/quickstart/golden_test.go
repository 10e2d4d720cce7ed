package main

import (
	"testing"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/golden"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestAnUpgradeReplacesNothing(t *testing.T) {
	golden.Identities(t, "testdata/identities.golden", deploytest.Run(t, program).Identities())
}
