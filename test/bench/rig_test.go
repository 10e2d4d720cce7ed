//go:build e2e

package bench_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// rig is what the trials of one benchmark share.
type rig struct {
	b          *testing.B
	binaries   string
	env        []string
	namespaces []string
}

func newRig(b *testing.B) *rig {
	kube.Config(b)
	r := &rig{b: b, binaries: b.TempDir()}
	script{commands: [][]string{{"go", "build", "-tags", "e2e", "-o", r.binaries, "./cmd/library", "./cmd/plain"}}}.succeed(b)
	requireNoLibrary(b, "./cmd/plain")
	// This runs last, so that the next benchmark finds an idle cluster.
	b.Cleanup(func() {
		kube.Eventually(b, "the namespaces are gone", func() bool {
			return !slices.ContainsFunc(r.namespaces, func(name string) bool { return kube.Exists(b, "", "namespaces", name) })
		})
	})
	return r
}

func requireNoLibrary(b *testing.B, program string) {
	const own = "{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}"
	list := script{commands: [][]string{{"go", "list", "-tags", "e2e", "-deps", "-f", own, program}}}.succeed(b)
	for path := range strings.FieldsSeq(list.output) {
		require.Contains(b, path, "/test/bench/", "%s links the library", program)
	}
}

// throughProxy sends every later trial, of any tool, through a proxy that counts the library's requests.
func (r *rig) throughProxy() *stack.Proxy {
	proxy, dir := stack.NewProxy(r.b), r.b.TempDir()
	r.env = []string{"KUBECONFIG=" + writeFile(r.b, dir, "kubeconfig", proxy.Kubeconfig), "KUBECACHEDIR=" + dir}
	script{env: r.env, commands: [][]string{{"kubectl", "config", "use-context", "proxy"}}}.succeed(r.b)
	return proxy
}

// trial is one tool, ready to deploy one scenario to a namespace of its own.
type trial struct {
	scenario.Scenario
	b *testing.B
	scripts
}

func (r *rig) trial(tool *tool, s scenario.Scenario) trial {
	s.Namespace = kube.Namespace(r.b)
	r.namespaces = append(r.namespaces, s.Namespace)
	return trial{s, r.b, tool.prepare(r, s)}
}

// deploy times a first deployment, and checks that the tool did not return early.
func (t trial) deploy() float64 {
	seconds := t.up.succeed(t.b).seconds
	deployments := kube.List[appsv1.Deployment](t.b, t.Namespace, "deployments")
	require.Len(t.b, deployments, t.Services)
	require.Len(t.b, kube.List[corev1.Service](t.b, t.Namespace, "services"), t.Services)
	for i, deployment := range deployments {
		require.EqualValues(t.b, 1, deployment.Status.AvailableReplicas, "%s is not ready after %q", deployment.Name, t.up.commands)
		if t.Chained && i > 0 {
			require.False(t.b, deployment.CreationTimestamp.Before(availableSince(deployments[i-1])), "%s did not wait its turn",
				deployment.Name)
		}
	}
	return seconds
}

func availableSince(deployment appsv1.Deployment) *metav1.Time {
	conditions := deployment.Status.Conditions
	i := slices.IndexFunc(conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentAvailable })
	return &conditions[i].LastTransitionTime
}

// remove deletes what the trial deployed, and waits until no pod is left to slow the next one.
func (t trial) remove() {
	t.deleteAll(appsv1.SchemeGroupVersion.WithResource("deployments"), appsv1.SchemeGroupVersion.WithResource("replicasets"),
		corev1.SchemeGroupVersion.WithResource("pods"), corev1.SchemeGroupVersion.WithResource("services"))
}

// stopPods is remove for a trial whose objects must stay. Pulumi does not notice without a refresh.
func (t trial) stopPods() {
	t.up.with([]string{"kubectl", "scale", "deployments", "--all", "--replicas=0", "--namespace", t.Namespace}).succeed(t.b)
	t.deleteAll(corev1.SchemeGroupVersion.WithResource("pods"))
}

func (t trial) deleteAll(resources ...schema.GroupVersionResource) {
	oneSecond := int64(1)
	for _, resource := range resources {
		require.NoError(t.b, kube.Client(t.b).Resource(resource).Namespace(t.Namespace).
			DeleteCollection(context.Background(), metav1.DeleteOptions{GracePeriodSeconds: &oneSecond}, metav1.ListOptions{}))
	}
	kube.Eventually(t.b, "the pods are gone", func() bool { return len(kube.List[struct{}](t.b, t.Namespace, "pods")) == 0 })
}

func writeFile(b *testing.B, dir, name, content string) (path string) {
	path = filepath.Join(dir, name)
	require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(b, os.WriteFile(path, []byte(content), 0o600))
	return path
}
