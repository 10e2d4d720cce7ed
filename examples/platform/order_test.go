package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

// waitsFor reports whether a workload depends, directly or not, on the gate of another.
func waitsFor(stack *deploytest.Stack, workload, other string) bool {
	resources := map[string]deploytest.Resource{}
	var queue []string
	for _, resource := range stack.Resources() {
		resources[resource.URN] = resource
		if resource.Name == workload && (resource.Type == "kubernetes:apps/v1:Deployment" || resource.Type == "kubernetes:batch/v1:Job") {
			queue = append(queue, resource.URN)
		}
	}
	for i := 0; i < len(queue); i++ {
		resource := resources[queue[i]]
		if resource.Name == other && resource.Type == "pulumi:index:Stash" {
			return true
		}
		for _, urn := range resource.Dependencies {
			if !slices.Contains(queue, urn) {
				queue = append(queue, urn)
			}
		}
	}
	return false
}

func TestServicesWaitForTheMigrationAndTheSmokeTestForThem(t *testing.T) {
	separate, shared := deploy(t, production), deploy(t, monopod)

	for _, name := range serviceNames {
		assert.True(t, waitsFor(separate, name, "migrate"), name)
		assert.True(t, waitsFor(separate, "smoke-test", name), name)
	}
	assert.True(t, waitsFor(separate, "gateway", "storefront"))
	assert.False(t, waitsFor(separate, "orders", "payments"), "a URL is no dependency")
	for _, name := range []string{"migrate", "seed", "cache"} {
		assert.True(t, waitsFor(shared, "shop", name), name)
	}
	assert.True(t, waitsFor(shared, "smoke-test", "shop"))
}
