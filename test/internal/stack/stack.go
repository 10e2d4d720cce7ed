//go:build e2e

// Package stack drives the real Pulumi engine and provider against the lab's cluster, as a user at
// a terminal does: each operation runs its preview first. After each one it searches for leaked secrets.
package stack

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// name is that of every stack. Each has a backend of its own.
const name = "test"

// Stack is a new stack with a namespace and a state directory of its own.
type Stack struct {
	// Auto is the plain Automation API, which skips previews and the search for secrets.
	Auto      auto.Stack
	Namespace string
	// Proxy stands before the default provider's cluster, with [BehindProxy].
	Proxy *Proxy

	t        testing.TB
	settings settings
	backend  string
	cli      *previewingCLI
	secrets  []secret
	// lastText is what the last operation printed.
	lastText string
}

type settings struct {
	projectFile string
	noImitation bool
	ownProcess  bool
	behindProxy bool
}

// Option changes what [New] makes.
type Option func(*settings)

// NoImitation leaves a provider that upserts as it is, for a test about that behaviour. See [ProviderUpserts].
func NoImitation() Option { return func(s *settings) { s.noImitation = true } }

// BehindProxy sends the requests of the default provider and of the library through [Stack.Proxy].
func BehindProxy() Option { return func(s *settings) { s.behindProxy = true } }

// New makes a stack. Without [FromProject], its programs run in the test's own process.
func New(t testing.TB, options ...Option) *Stack {
	t.Helper()
	s := &Stack{t: t, Namespace: kube.Namespace(t), backend: t.TempDir()}
	for _, option := range options {
		option(&s.settings)
	}
	env := map[string]string{"PULUMI_BACKEND_URL": "file://" + s.backend, "VAULT_SERVER_URL": startVault(t), "VAULT_SERVER_TOKEN": "test"}
	if s.settings.behindProxy || s.imitates() {
		s.Proxy = s.NewProxy()
		env["KUBECONFIG"] = filepath.Join(t.TempDir(), "kubeconfig")
		require.NoError(t, os.WriteFile(env["KUBECONFIG"], []byte(s.Proxy.Kubeconfig+"current-context: proxy\n"), 0o600))
	}
	if s.settings.ownProcess {
		s.settings.projectFile, env[inputVariable] = s.projectOfTestBinary(), filepath.Join(t.TempDir(), "input.json")
	}
	command, err := findCLI()
	require.NoError(t, err)
	s.cli = &previewingCLI{PulumiCommand: command}

	dir, workspace := t.TempDir(), []auto.LocalWorkspaceOption{auto.EnvVars(env), auto.Pulumi(s.cli), auto.SecretsProvider(secretsProvider)}
	if s.settings.projectFile == "" {
		empty := func(*pulumi.Context) error { return nil }
		s.Auto, err = auto.NewStackInlineSource(context.Background(), name, "e2e", empty, append(workspace, auto.WorkDir(dir))...)
	} else {
		s.copyProject(dir)
		s.Auto, err = auto.NewStackLocalSource(context.Background(), name, dir, workspace...)
	}
	require.NoError(t, err)
	if s.settings.behindProxy {
		// A program in the test's own process does not see the workspace's environment.
		s.Configure("kubernetes:kubeconfig", env["KUBECONFIG"])
	}
	// Assertions cut a long text short, and Pulumi prints its errors last.
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the last operation ended with:\n%s", s.lastText[max(len(s.lastText)-8000, 0):])
		}
	})
	return s
}

// NS is the namespace as an input.
func (s *Stack) NS() pulumi.StringInput { return pulumi.String(s.Namespace) }

// Configure sets a key of the stack's config.
func (s *Stack) Configure(key, value string) {
	s.t.Helper()
	require.NoError(s.t, s.Auto.SetConfig(context.Background(), key, auto.ConfigValue{Value: value}))
}

// ConfigureSecrets sets keys of the stack's config as secrets, and registers each value with [Stack.Secret].
func (s *Stack) ConfigureSecrets(values map[string]string) {
	s.t.Helper()
	config := auto.ConfigMap{}
	for key, value := range values {
		config[key] = auto.ConfigValue{Value: s.Secret(value), Secret: true}
	}
	require.NoError(s.t, s.Auto.SetAllConfig(context.Background(), config))
}
