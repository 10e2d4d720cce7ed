//go:build e2e

package examples

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// The language host compiles the program for every step here, as it does for a user.
func TestQuickstart(t *testing.T) {
	t.Parallel()
	s := newQuickstart(t)
	precompile(s)
	requireQuickstartDeploys(t, s, s.Namespace)

	moved := kube.Namespace(t)
	s.Configure("namespace", moved)
	requireQuickstartDeploys(t, s, moved)
	requireNoQuickstartIn(t, s.Namespace)

	s.Destroy()
	requireNoQuickstartIn(t, moved)
}

func newQuickstart(t *testing.T) *stack.Stack {
	t.Helper()
	s := stack.New(t, stack.FromProject(filepath.Join(checkout, "Pulumi.yaml")))
	s.Configure("namespace", s.Namespace)
	s.Secret("postgres://db/shop")
	return s
}

func requireQuickstartDeploys(t *testing.T, s *stack.Stack, namespace string) {
	t.Helper()
	s.Up(nil)

	assert.Equal(t, "http://web."+namespace+".svc.cluster.local:3000", s.Outputs()["url"].Value)
	answer := kube.Call(t, namespace, "web", "/")
	assert.True(t, strings.HasPrefix(answer, "Hello from web-"), answer)
	jobs := kube.List[batchv1.Job](t, namespace, "jobs")
	require.Len(t, jobs, 1)
	assert.EqualValues(t, 1, jobs[0].Status.Succeeded)
}

func requireNoQuickstartIn(t *testing.T, namespace string) {
	t.Helper()
	assert.Empty(t, kube.List[appsv1.Deployment](t, namespace, "deployments"))
	assert.Empty(t, kube.List[batchv1.Job](t, namespace, "jobs"))
	assert.Empty(t, kube.List[corev1.Service](t, namespace, "services"))
	kube.Eventually(t, "no Secret is left", func() bool { return len(kube.List[corev1.Secret](t, namespace, "secrets")) == 0 })
}
