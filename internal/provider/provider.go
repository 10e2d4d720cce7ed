// Package provider finds the cluster that a resource's Kubernetes provider writes to.
package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// Connection leads to a provider's cluster. Providers with the same settings share one.
// It is nil under mocks and renderYamlToDirectory, where there is no cluster to ask.
type Connection struct {
	// Cluster is of no use if Unreachable says why the cluster is not known.
	Cluster     *cluster.Cluster
	Unreachable error
	// Namespace is that of an object which names none.
	Namespace string
}

// Source is a registered resource, which knows its provider.
type Source interface {
	GetProvider(token string) pulumi.ProviderResource
}

// Locate returns an output of the resource's *Connection. It makes no request to the cluster.
func Locate(ctx *pulumi.Context, resource Source) pulumi.AnyOutput {
	provider := resource.GetProvider("kubernetes:apps/v1:Deployment")
	if provider == nil || ctx.RunningWithMocks() {
		config := func(key string) string { value, _ := ctx.GetConfig("kubernetes:" + key); return value }
		settings := cluster.Settings{
			Kubeconfig: config("kubeconfig"), Context: config("context"), Cluster: config("cluster"), Namespace: config("namespace"),
		}
		found := connect(ctx, settings, ctx.RunningWithMocks() || config("renderYamlToDirectory") != "")
		return pulumi.String("").ToStringOutput().ApplyT(func(string) any { return found }).(pulumi.AnyOutput)
	}
	return provider.URN().ApplyT(func(urn pulumi.URN) any {
		found := readSettings(ctx, urn)
		if found != nil && found.Unreachable != nil && ctx.DryRun() && outputs.Await(ctx.Context(), provider.ID(), new(string)) != nil {
			return pulumi.UnsafeUnknownOutput(nil) // Its kubeconfig may come from a cluster that is yet to be made.
		}
		return found
	}).(pulumi.AnyOutput)
}

// Await blocks until the provider is configured. A preview that cannot know the cluster gets outputs.ErrUnknown.
func Await(ctx context.Context, located pulumi.AnyOutput) (*Connection, error) {
	result, err := internals.UnsafeAwaitOutput(ctx, located)
	if err == nil && !result.Known {
		err = outputs.ErrUnknown
	}
	found, _ := result.Value.(*Connection)
	return found, err
}

// state holds the settings of a provider that is registered already.
type state struct {
	pulumi.CustomResourceState

	Kubeconfig pulumi.StringPtrOutput `pulumi:"kubeconfig"`
	Context    pulumi.StringPtrOutput `pulumi:"context"`
	Cluster    pulumi.StringPtrOutput `pulumi:"cluster"`
	Namespace  pulumi.StringPtrOutput `pulumi:"namespace"`
	Render     pulumi.StringPtrOutput `pulumi:"renderYamlToDirectory"`
}

func readSettings(ctx *pulumi.Context, urn pulumi.URN) *Connection {
	var provider state
	err := ctx.RegisterResource("pulumi:providers:kubernetes", "settings", nil, &provider, pulumi.URN_(string(urn)))
	read := func(setting pulumi.Output) (value string) {
		if err == nil {
			// In a preview, a setting that is absent cannot be told from one that is unknown.
			if err = outputs.Await(ctx.Context(), setting, &value); errors.Is(err, outputs.ErrUnknown) {
				err = nil
			}
		}
		return value
	}
	settings := cluster.Settings{
		Kubeconfig: read(provider.Kubeconfig), Context: read(provider.Context), Cluster: read(provider.Cluster),
		Namespace: read(provider.Namespace),
	}
	renders := read(provider.Render) != ""
	if err != nil {
		return &Connection{Unreachable: fmt.Errorf("the provider's settings cannot be read: %w", err)}
	}
	return connect(ctx, settings, renders)
}

// connections holds a program's connections by their settings.
type connections struct{ sync.Map }

func connect(ctx *pulumi.Context, settings cluster.Settings, offline bool) *Connection {
	if offline {
		return nil
	}
	open, _ := outputs.PerRun[connections](ctx).LoadOrStore(settings, sync.OnceValue(func() *Connection {
		c := &Connection{Namespace: settings.DefaultNamespace()}
		config, err := settings.RESTConfig()
		if c.Unreachable = err; err == nil {
			c.Cluster, c.Unreachable = cluster.NewLingering(config)
		}
		return c
	}))
	return open.(func() *Connection)()
}
