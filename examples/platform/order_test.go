package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServicesWaitForTheMigrationAndTheSmokeTestForThem(t *testing.T) {
	separate, shared := deploy(t, production), deploy(t, monopod)

	for _, name := range serviceNames {
		assert.True(t, separate.WaitsFor(t, name, "migrate"), name)
		assert.True(t, separate.WaitsFor(t, "smoke-test", name), name)
	}
	assert.True(t, separate.WaitsFor(t, "gateway", "storefront"))
	assert.False(t, separate.WaitsFor(t, "orders", "payments"), "a URL is no dependency")
	for _, name := range []string{"migrate", "seed", "cache"} {
		assert.True(t, shared.WaitsFor(t, "shop", name), name)
	}
	assert.True(t, shared.WaitsFor(t, "smoke-test", "shop"))
}
