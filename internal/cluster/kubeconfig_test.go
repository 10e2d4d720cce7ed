package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: a
clusters: [{name: a, cluster: {server: "https://a.invalid"}}, {name: b, cluster: {server: "https://b.invalid"}}]
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b}}]
`

func TestSettingsChooseTheCluster(t *testing.T) {
	home := t.TempDir()
	file := filepath.Join(home, "config")
	require.NoError(t, os.WriteFile(file, []byte(kubeconfig), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", file)
	for settings, want := range map[Settings]string{
		{}:                                     "https://a.invalid",
		{Context: "b"}:                         "https://b.invalid",
		{Kubeconfig: file}:                     "https://a.invalid",
		{Kubeconfig: "~/config", Cluster: "b"}: "https://b.invalid",
		{Kubeconfig: kubeconfig, Context: "b"}: "https://b.invalid",
	} {
		config, err := settings.RESTConfig()
		require.NoError(t, err)
		assert.Equal(t, want, config.Host, "%+v", settings)
	}
}

func TestABrokenKubeconfigIsNotQuoted(t *testing.T) {
	_, err := Settings{Kubeconfig: "users: hunter2"}.RESTConfig()
	assert.EqualError(t, err, "the provider's kubeconfig is neither a readable file nor a kubeconfig")
}
