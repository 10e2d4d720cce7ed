package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// providerSettings are those that choose the provider's cluster.
type providerSettings struct {
	cluster.Settings
	// offline is true under mocks and renderYamlToDirectory, where there is no cluster to ask.
	offline bool
}

// connection is a session that lacks its display, or nil where there is no cluster.
type connection = *release.Session

// providerState reads back the settings of a provider that is registered already.
type providerState struct {
	pulumi.CustomResourceState

	Kubeconfig pulumi.StringPtrOutput `pulumi:"kubeconfig"`
	Context    pulumi.StringPtrOutput `pulumi:"context"`
	Cluster    pulumi.StringPtrOutput `pulumi:"cluster"`
	Render     pulumi.StringPtrOutput `pulumi:"renderYamlToDirectory"`
}

// providerSource is a registered resource, which knows the providers of its children.
type providerSource interface {
	GetProvider(token string) pulumi.ProviderResource
}

// locate returns the connection to the cluster that the resource's provider uses. It makes no request.
func locate(ctx *pulumi.Context, resource providerSource) any {
	provider := resource.GetProvider("kubernetes:apps/v1:Deployment")
	if provider == nil || ctx.RunningWithMocks() {
		config := func(key string) string { value, _ := ctx.GetConfig("kubernetes:" + key); return value }
		settings := cluster.Settings{Kubeconfig: config("kubeconfig"), Context: config("context"), Cluster: config("cluster")}
		return connect(ctx, providerSettings{settings, ctx.RunningWithMocks() || config("renderYamlToDirectory") != ""})
	}
	return provider.URN().ApplyT(func(urn pulumi.URN) any {
		found := readProvider(ctx, urn)
		if found != nil && found.Unreachable != nil && ctx.DryRun() && outputs.Await(ctx.Context(), provider.ID(), new(string)) != nil {
			return pulumi.UnsafeUnknownOutput(nil) // Its kubeconfig may come from a cluster that is yet to be made.
		}
		return found
	})
}

func readProvider(ctx *pulumi.Context, urn pulumi.URN) connection {
	var state providerState
	err := ctx.RegisterResource("pulumi:providers:kubernetes", "settings", nil, &state, pulumi.URN_(string(urn)))
	read := func(setting pulumi.Output) (value string) {
		if err == nil {
			// In a preview, a setting that is absent cannot be told from one that is unknown.
			if err = outputs.Await(ctx.Context(), setting, &value); errors.Is(err, outputs.ErrUnknown) {
				err = nil
			}
		}
		return value
	}
	settings := providerSettings{cluster.Settings{Kubeconfig: read(state.Kubeconfig), Context: read(state.Context), Cluster: read(state.Cluster)}, read(state.Render) != ""}
	if err != nil {
		return &release.Session{Unreachable: fmt.Errorf("the provider's settings cannot be read: %w", err)}
	}
	return connect(ctx, settings)
}

// connections holds a program's connections by their settings. Sharing one shares its watches.
type connections struct{ sync.Map }

func connect(ctx *pulumi.Context, settings providerSettings) connection {
	open, _ := outputs.PerRun[connections](ctx).LoadOrStore(settings, sync.OnceValue(settings.open))
	return open.(func() connection)()
}

func (p providerSettings) open() connection {
	if p.offline {
		return nil
	}
	s := &release.Session{}
	config, err := p.RESTConfig()
	if err == nil {
		s.Cluster, err = cluster.New(config)
	}
	if err == nil {
		s.Waiter, err = rollout.NewWaiter(config)
	}
	s.Unreachable = err
	return s
}

// unreachable says that the gate cannot take the place of the provider's wait.
func (g *guard) unreachable() pulumi.BoolOutput {
	return g.connection.ApplyT(func(c any) bool { return c.(connection) != nil && c.(connection).Unreachable != nil }).(pulumi.BoolOutput)
}

// noProviderWait has the annotations that turn the provider's wait off. Without skipAwait, a refresh
// would store a failed container's output unencrypted.
var noProviderWait = map[string]string{stored.WaitFor: stored.WaitForExistence, stored.SkipAwait: "true"}

// unlessUnreachable is an annotation's value. The provider reads an empty one as not set.
func (g *guard) unlessUnreachable(value string) pulumi.StringOutput {
	return g.unreachable().ApplyT(func(unreachable bool) string {
		if unreachable {
			return ""
		}
		return value
	}).(pulumi.StringOutput)
}

// onCluster runs work, unless there is no cluster. It blocks until the provider is configured.
func (g *guard) onCluster(work func(context.Context, release.Session) error) error {
	result, err := internals.UnsafeAwaitOutput(g.ctx.Context(), g.connection)
	found, _ := result.Value.(connection)
	if err != nil || found == nil {
		return err
	}
	session := *found
	show := func(log func(string, *pulumi.LogArgs) error, ephemeral bool) func(string) {
		return func(line string) { _ = log(line, &pulumi.LogArgs{Resource: g.status, Ephemeral: ephemeral}) } // Display only.
	}
	session.Progress, session.Info, session.Warn = show(g.ctx.Log.Info, true), show(g.ctx.Log.Info, false), show(g.ctx.Log.Warn, false)
	return work(g.ctx.Context(), session)
}
