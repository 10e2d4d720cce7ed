//go:build e2e

package kube

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
)

// KubeconfigOf returns the lab's kubeconfig for a user who has only the roles that a test binds.
func KubeconfigOf(t testing.TB, user string) string {
	t.Helper()
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	require.NoError(t, err)
	for _, login := range config.AuthInfos {
		login.Impersonate = user
	}
	text, err := clientcmd.Write(*config)
	require.NoError(t, err)
	return string(text)
}
