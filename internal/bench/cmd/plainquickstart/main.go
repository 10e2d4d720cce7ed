//go:build e2e

// Command plainquickstart is examples/quickstart without this library.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/bench/plain"
)

func main() { pulumi.Run(plain.Quickstart) }
