//go:build e2e

package stack

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/semver"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
)

// ProviderVersion returns the version of the Kubernetes provider that the lab runs, such as "v4.32.0".
func ProviderVersion(t testing.TB) string {
	t.Helper()
	version, err := askProviderVersion()
	require.NoError(t, err, "asking the Kubernetes provider for its version")
	return version
}

// ProviderUpserts reports whether the provider is older than 4.29, and so creates an object by
// applying it, even over one that exists. A stack hides that, unless it has [NoImitation].
func ProviderUpserts(t testing.TB) bool {
	t.Helper()
	return semver.Compare(semver.MajorMinor(ProviderVersion(t)), "v4.29") < 0
}

// askProviderVersion starts the provider that Pulumi would find, which has no --version flag.
var askProviderVersion = sync.OnceValues(func() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	provider := exec.CommandContext(ctx, "pulumi-resource-kubernetes")
	stdout, err := provider.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := provider.Start(); err != nil {
		return "", err
	}
	defer func() {
		cancel()
		_ = provider.Wait() // It was killed.
	}()
	var port int
	if _, err := fmt.Fscan(stdout, &port); err != nil {
		return "", fmt.Errorf("%s printed no port: %w", provider.Path, err)
	}
	connection, err := grpc.NewClient(fmt.Sprintf("127.0.0.1:%d", port), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return "", err
	}
	defer connection.Close()
	info, err := pulumirpc.NewResourceProviderClient(connection).GetPluginInfo(ctx, &emptypb.Empty{})
	if err != nil {
		return "", err
	}
	version := "v" + strings.TrimPrefix(info.GetVersion(), "v")
	if !semver.IsValid(version) {
		return "", fmt.Errorf("%s gives its version as %q", provider.Path, info.GetVersion())
	}
	return version, nil
})
