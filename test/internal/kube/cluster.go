//go:build e2e

// Package kube gives end-to-end tests the lab's cluster, and never any other.
//
// Run such tests with `make e2e`, or under `test/lab/lab run`. Every helper fails the test on error.
package kube

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Config returns a new configuration for the lab's cluster. It fails the test outside the lab.
func Config(t testing.TB) *rest.Config {
	t.Helper()
	config, err := labConfig()
	require.NoError(t, err, "run this test with `make e2e` or `test/lab/lab run go test -tags e2e ...`")
	return config
}

func labConfig() (*rest.Config, error) {
	state := os.Getenv("SERVICEDEPLOY_LAB")
	if state == "" {
		return nil, errors.New("not inside the lab")
	}
	// Pulumi and kubectl follow KUBECONFIG, so it has to be the lab's as well.
	path := filepath.Join(state, "kubeconfig")
	if got := os.Getenv("KUBECONFIG"); got != path {
		return nil, fmt.Errorf("KUBECONFIG is %q, not the lab's %q", got, path)
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return nil, err
	}
	// Only the lab's API server holds the key to this certificate.
	if config.Host != "https://127.0.0.1:6443" || config.CAFile != filepath.Join(state, "tls.crt") {
		return nil, fmt.Errorf("%s points at %s, which is not the lab's cluster", path, config.Host)
	}
	config.QPS = -1
	return config, nil
}

// Client returns a dynamic client for the lab's cluster.
func Client(t testing.TB) dynamic.Interface {
	t.Helper()
	client, err := dynamic.NewForConfig(Config(t))
	require.NoError(t, err)
	return client
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace creates a namespace that is ready for pods. The end of the test deletes it without waiting.
func Namespace(t testing.TB) string {
	t.Helper()
	prefix := notInName.ReplaceAllString(strings.ToLower(t.Name()), "-")
	name := strings.ToLower(fmt.Sprintf("%.40s-%.6s", prefix, rand.Text()))

	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(name)
	namespaces := resourceClient(t, "", "namespaces")
	_, err := namespaces.Create(t.Context(), namespace, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		require.NoError(t, ignoreNotFound(namespaces.Delete(ctx, name, metav1.DeleteOptions{})))
	})

	Eventually(t, "the service account and the certificate that pods mount exist", func() bool {
		return Exists(t, name, "serviceaccounts", "default") && Exists(t, name, "configmaps", "kube-root-ca.crt")
	})
	return name
}

// Kubectl runs kubectl and returns its standard output, without the space around it.
func Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return kubectl(t, "", args...)
}

// Apply applies one or more YAML documents.
func Apply(t testing.TB, namespace, yaml string) {
	t.Helper()
	kubectl(t, yaml, "apply", "--namespace", namespace, "--filename", "-")
}

func kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	Config(t)
	// Not the test's context, which has ended by the time cleanups run.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "kubectl %s\n%s%s", strings.Join(args, " "), out, &stderr)
	return strings.TrimSpace(string(out))
}
