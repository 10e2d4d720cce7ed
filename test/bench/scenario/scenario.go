// Package scenario describes what every tool in a benchmark deploys.
package scenario

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

// ConfigKey is the stack config that holds a Scenario as JSON.
const ConfigKey = "scenario"

// Scenario is a number of like services, each a Deployment of one pod behind a Service.
type Scenario struct {
	Namespace string
	Services  int
	// Chained makes each service wait for the one before it.
	Chained     bool
	Image       string
	Command     []string
	MemoryLimit string
	// Message, if set, is what a service answers.
	Message  string
	Recreate bool
	// Fault names one of the library's Faults.
	Fault string
	// Canary and Rollback are the library's own. The canary checks for a GoodAnswer.
	Canary, Rollback bool
}

// GoodAnswer starts the Message of a release that works.
const GoodAnswer = "good"

// Healthy returns services that become ready.
func Healthy(services int) Scenario {
	return Scenario{Services: services, Image: "localhost:5000/app:1", Command: []string{"app", "serve"}, MemoryLimit: "64Mi"}
}

// FromConfig reads the stack's Scenario.
func FromConfig(ctx *pulumi.Context) (s Scenario) {
	config.RequireObject(ctx, ConfigKey, &s)
	return s
}

// Names returns the names of the services, in order.
func (s Scenario) Names() []string {
	names := make([]string, s.Services)
	for i := range names {
		names[i] = fmt.Sprintf("web-%04d", i)
	}
	return names
}
