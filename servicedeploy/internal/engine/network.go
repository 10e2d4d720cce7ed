package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
)

// addNetwork registers the Services and the ways in to them. They change only once the release of host has passed.
func (c *component) addNetwork(host *component) {
	if c.err = cmp.Or(c.err, host.err); c.err != nil {
		return
	}
	for _, object := range c.plan.Objects {
		if object.Stage == plan.Networking {
			c.network = append(c.network, object.Key)
			c.addHeld(object, host)
		}
	}
	service := c.Resources[plan.ServiceKey]
	if service == nil {
		return
	}
	host.releaser.services = append(host.releaser.services, c.table[plan.ServiceName])
	c.resolveAddress(service)
}

func (c *component) addHeld(object plan.Object, host *component) {
	var early atomic.Bool
	// A hook that holds it back takes a worker, so the workload must have had its turn by then.
	opts := []pulumi.ResourceOption{pulumi.DependsOnInputs(host.providerWaits().ApplyT(func(waits bool) []pulumi.Resource {
		if early.Store(c.mayBeNeeded(object, waits)); early.Load() {
			return nil
		}
		return []pulumi.Resource{host.releaser.resource}
	}).(pulumi.ResourceArrayOutput))}
	if c.plan.Adopt && object.Key == plan.ServiceKey && host == c {
		// A Service that was the workload's child moves along with that, even in an update that then fails.
		opts = append(opts, pulumi.Aliases([]pulumi.Alias{{Parent: c.releaser.resource}}))
	}
	around := steps.Steps{BeforeWrite: []steps.Step{func(ctx context.Context, s session.Session, w steps.Write) error {
		if early.Load() {
			return nil
		}
		return host.releaser.Hold(ctx, s, w)
	}}}
	if _, isService := object.Value.(*corev1.Service); isService {
		around = steps.Steps{BeforeWrite: []steps.Step{traffic.Anticipate}}.And(around).And(traffic.RenamePorts)
		opts = append(opts, ignoreLater(c.ctx, host.pinnedFields))
	} else if isEntrance(object) && c.Group != nil && c.Group.release.Rollback {
		around.BeforeWrite = append(around.BeforeWrite, host.releaser.Entrances.Note)
	}
	if c.add(object, around, opts...); isEntrance(object) && c.err == nil {
		host.releaser.entrances = append(host.releaser.entrances, c.Resources[object.Key])
	}
}

func isEntrance(object plan.Object) bool {
	kind := plan.KindOf(object.Value)
	return kind == "Ingress" || kind == "HTTPRoute"
}

// mayBeNeeded reports whether the object is new, and the workload's write may last until it exists, since its pods or
// their checks can need it. It blocks.
func (c *component) mayBeNeeded(object plan.Object, providerWaits bool) bool {
	memory, _ := c.memory() // finish reports the error.
	if memory.Format == 0 {
		return providerWaits && !c.plan.Adopt
	}
	return !c.olderThan(stored.FormatWithConcealment) && !slices.Contains(memory.Network, object.Key) && !isEntrance(object)
}

func (c *component) resolveAddress(service pulumi.CustomResource) {
	address := c.plan.Address
	if address.Namespace == "" {
		address.Namespace = c.table.Add(namespaceOf(service))
	}
	resolve := func(text string) pulumi.StringOutput { return c.table.Input(text).ToStringOutput() }
	c.URL, c.Host = resolve(address.URL(plan.ServiceName)), resolve(address.Host(plan.ServiceName))
	c.HostPort = resolve(address.HostPort(plan.ServiceName))
	if c.plan.GaveURL && !c.plan.ExactNames {
		c.checks = append(c.checks, c.table[plan.ServiceName].ApplyT(func(actual string) (string, error) {
			if actual != c.plan.Name {
				return "", fmt.Errorf("%s: URL: the adopted Service is named %q, so the builder's URL is wrong; "+
					"use the URL that Deploy returns", c.plan.Subject, actual)
			}
			return actual, nil
		}).(pulumi.StringOutput))
	}
}
