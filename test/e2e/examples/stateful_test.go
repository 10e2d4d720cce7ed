//go:build e2e

package examples

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestStateful(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.FromProject(filepath.Join(checkout, "examples", "stateful", "Pulumi.yaml")))
	kube.Volumes(t, s.Namespace, 2)
	s.Configure("namespace", s.Namespace)
	s.Configure("storageClass", s.Namespace)
	precompile(s)

	domain := ".store-headless." + s.Namespace + ".svc.cluster.local"
	s.Up(nil)
	require.Equal(t, []any{"store-0" + domain, "store-1" + domain}, s.Outputs()["pods"].Value)
	require.Contains(t, []string{"store-0\n", "store-1\n"}, kube.Call(t, s.Namespace, "store", "/"))
}
