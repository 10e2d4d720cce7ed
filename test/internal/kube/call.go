//go:build e2e

package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// URL returns the address of a Service's first port on its cluster IP, such as "http://10.96.0.7:3000". An update can end
// before the node's proxy has acted on it, so URL waits until the address leads to ready pods only, if there are any.
func URL(t testing.TB, namespace, service string) string {
	t.Helper()
	Eventually(t, "the proxy has caught up with the Service "+service, func() bool { return proxied(t, namespace, service) })
	spec := Get[corev1.Service](t, namespace, "services", service).Spec
	return "http://" + net.JoinHostPort(spec.ClusterIP, strconv.Itoa(int(spec.Ports[0].Port)))
}

// Call sends a GET through a Service and returns the body, which must come with status 200. It retries
// for a minute while there is no answer at all, because the Service may have no ready pod yet.
func Call(t testing.TB, namespace, service, path string) string {
	t.Helper()
	return call(t, http.MethodGet, URL(t, namespace, service)+path, "")
}

// Put is like Call, and sends a PUT.
func Put(t testing.TB, namespace, service, path, body string) {
	t.Helper()
	call(t, http.MethodPut, URL(t, namespace, service)+path, body)
}

func call(t testing.TB, method, url, body string) string {
	t.Helper()
	var (
		status int
		answer string
		err    error
	)
	poll(time.Minute, func() bool {
		status, answer, err = send(method, url, body)
		return err == nil
	})
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status, "%s %s: %s", method, url, answer)
	return answer
}

func send(method, url, body string) (status int, answer string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	// A kept connection would stay with one pod and skip the Service.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, "", fmt.Errorf("reading the answer of %s: %w", url, err)
	}
	return response.StatusCode, string(content), nil
}
