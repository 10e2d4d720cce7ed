package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// settings are the provider's settings that choose its cluster.
type settings struct {
	kubeconfig, context, cluster string
	// offline is true under mocks and renderYamlToDirectory, where there is no cluster to ask.
	offline bool
}

// connection is a way to a cluster, or the reason why there is none.
type connection struct {
	offline bool
	unknown error
	waiter  *rollout.Waiter
	client  dynamic.Interface
}

// Cluster is the cluster of one provider.
type Cluster struct{ connection pulumi.AnyOutput }

// providerState reads back the settings of a provider that is registered already.
type providerState struct {
	pulumi.CustomResourceState

	Kubeconfig pulumi.StringPtrOutput `pulumi:"kubeconfig"`
	Context    pulumi.StringPtrOutput `pulumi:"context"`
	Cluster    pulumi.StringPtrOutput `pulumi:"cluster"`
	Render     pulumi.StringPtrOutput `pulumi:"renderYamlToDirectory"`
}

// ProviderSource is a registered resource, which knows the providers of its children.
type ProviderSource interface {
	GetProvider(token string) pulumi.ProviderResource
}

// Locate finds the cluster that the Kubernetes provider of resource uses. It makes no request.
func Locate(ctx *pulumi.Context, resource ProviderSource) Cluster {
	provider := resource.GetProvider("kubernetes:apps/v1:Deployment")
	if provider == nil || ctx.RunningWithMocks() {
		config := func(key string) string { value, _ := ctx.GetConfig("kubernetes:" + key); return value }
		return known(connect(ctx, settings{
			config("kubeconfig"), config("context"), config("cluster"), ctx.RunningWithMocks() || config("renderYamlToDirectory") != "",
		}))
	}
	return Cluster{provider.URN().ApplyT(func(urn pulumi.URN) any {
		found := readProvider(ctx, urn)
		if found.unknown != nil && ctx.DryRun() && leaf.Await(ctx.Context(), provider.ID(), new(string)) != nil {
			return pulumi.UnsafeUnknownOutput(nil) // Its kubeconfig may come from a cluster that is yet to be made.
		}
		return found
	}).(pulumi.AnyOutput)}
}

// Deferred returns a Cluster for a resource that is yet to be registered, and the function that says which it is.
func Deferred() (Cluster, func(Cluster)) {
	later, resolve, _ := pulumi.NewOutput()
	connection := later.ApplyT(func(actual any) any { return actual.(Cluster).connection }).(pulumi.AnyOutput)
	return Cluster{connection}, func(actual Cluster) { resolve(actual) }
}

// Nowhere is the Cluster of a resource that could not be registered.
func Nowhere() Cluster { return known(&connection{offline: true}) }

func known(c *connection) Cluster {
	return Cluster{pulumi.String("").ToStringOutput().ApplyT(func(string) any { return c }).(pulumi.AnyOutput)}
}

func readProvider(ctx *pulumi.Context, urn pulumi.URN) *connection {
	var state providerState
	if err := ctx.RegisterResource("pulumi:providers:kubernetes", "settings", nil, &state, pulumi.URN_(string(urn))); err != nil {
		return &connection{unknown: fmt.Errorf("the provider's settings cannot be read: %w", err)}
	}
	var values [4]string
	for i, output := range []pulumi.StringPtrOutput{state.Kubeconfig, state.Context, state.Cluster, state.Render} {
		// In a preview, a setting that is absent cannot be told from one that is unknown.
		result, err := internals.UnsafeAwaitOutput(ctx.Context(), output)
		if err != nil {
			return &connection{unknown: fmt.Errorf("the provider's settings cannot be read: %w", err)}
		}
		if value, _ := result.Value.(*string); value != nil {
			values[i] = *value
		}
	}
	return connect(ctx, settings{values[0], values[1], values[2], values[3] != ""})
}

// connections holds a program's connections by their settings. Sharing one shares its watches.
type connections struct{ sync.Map }

func connect(ctx *pulumi.Context, s settings) *connection {
	open, _ := leaf.PerRun[connections](ctx).LoadOrStore(s, sync.OnceValue(s.open))
	return open.(func() *connection)()
}

func (s settings) open() *connection {
	if s.offline {
		return &connection{offline: true}
	}
	config, err := s.restConfig()
	if err != nil {
		return &connection{unknown: err}
	}
	config.WarningHandler = rest.NoWarnings{}
	config.UserAgent = "pulumi-servicedeploy"
	config.QPS = -1 // The engine bounds how many hooks run at once.
	c := &connection{}
	if c.waiter, err = rollout.NewWaiter(config); err == nil {
		c.client, err = dynamic.NewForConfig(config)
	}
	c.unknown = err
	return c
}

// restConfig reads the settings as the provider's Configure does.
func (s settings) restConfig() (*rest.Config, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.context, Context: clientapi.Context{Cluster: s.cluster}}
	if s.kubeconfig == "" {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules, rules.WarnIfAllMissing = nil, false
		return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	}
	path := s.kubeconfig
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		path = filepath.Join(home, path[2:])
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		contents = []byte(s.kubeconfig)
	}
	loaded, err := clientcmd.Load(contents)
	if err != nil {
		// The parser's error can quote credentials.
		return nil, errors.New("the provider's kubeconfig is neither a readable file nor a kubeconfig")
	}
	return clientcmd.NewDefaultClientConfig(*loaded, overrides).ClientConfig()
}

// Unreachable says that the gate cannot take the place of the provider's wait.
func (c Cluster) Unreachable() pulumi.BoolOutput {
	return c.connection.ApplyT(func(value any) bool { return value.(*connection).unknown != nil }).(pulumi.BoolOutput)
}

// NoProviderWait returns the annotations that turn the provider's wait off, unless the cluster is
// Unreachable. Without skipAwait, a refresh would store a failed container's output unencrypted.
func (c Cluster) NoProviderWait() map[string]pulumi.StringOutput {
	unlessUnreachable := func(text string) pulumi.StringOutput {
		return c.Unreachable().ApplyT(func(unreachable bool) string {
			if unreachable {
				return "" // The provider reads this as not set.
			}
			return text
		}).(pulumi.StringOutput)
	}
	return map[string]pulumi.StringOutput{labels.WaitFor: unlessUnreachable(labels.Exists), labels.SkipAwait: unlessUnreachable("true")}
}

// get is for hooks, which run after the provider is configured.
func (c Cluster) get(ctx context.Context) (*connection, error) {
	result, err := internals.UnsafeAwaitOutput(ctx, c.connection)
	if err != nil {
		return nil, err
	}
	if !result.Known {
		return nil, leaf.ErrUnknown
	}
	return result.Value.(*connection), nil
}
