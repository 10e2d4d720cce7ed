package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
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
	return Cluster{provider.URN().ApplyT(func(urn pulumi.URN) any { return readProvider(ctx, urn) }).(pulumi.AnyOutput)}
}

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

// connections holds, for each running program, its connections by settings. Sharing one shares
// its watches. The key is weak, because one process may run programs for ever.
var connections sync.Map

func connect(ctx *pulumi.Context, s settings) *connection {
	program := weak.Make(ctx)
	bySettings, seen := connections.LoadOrStore(program, &sync.Map{})
	if !seen {
		runtime.AddCleanup(ctx, func(key weak.Pointer[pulumi.Context]) { connections.Delete(key) }, program)
	}
	open, _ := bySettings.(*sync.Map).LoadOrStore(s, sync.OnceValue(s.open))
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

// WaitFor is the value of a workload's waitFor annotation. It turns the provider's wait off only
// if the gate can take its place. Otherwise it is empty, which the provider reads as not set.
func (c Cluster) WaitFor() pulumi.StringOutput {
	return c.connection.ApplyT(func(value any) string {
		if value.(*connection).unknown != nil {
			return ""
		}
		return labels.Exists
	}).(pulumi.StringOutput)
}

// get is for hooks, which run after the provider is configured.
func (c Cluster) get(ctx context.Context) (*connection, error) {
	value, err := await(ctx, c.connection)
	if err != nil {
		return nil, err
	}
	return value.(*connection), nil
}

func await(ctx context.Context, output pulumi.Output) (any, error) {
	result, err := internals.UnsafeAwaitOutput(ctx, output)
	if err == nil && !result.Known {
		err = errors.New("a value that the gate needs is unknown, because a resource was skipped; run a full update")
	}
	return result.Value, err
}
