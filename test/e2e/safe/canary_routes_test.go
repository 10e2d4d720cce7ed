//go:build e2e

package safe_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	operate "github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/releases"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func inMesh(b *builder) { b.WithHTTPRoute(servicedeploy.HTTPRoute{Mesh: true}) }

// mesh stands in for a mesh's control plane. It writes the status of the route "web", and carries no request.
type mesh struct {
	// paused keeps it from seeing changes. With refuses it finds no backend, and gives no generation, as Linkerd does.
	paused, refuses atomic.Bool
}

func startMesh(t *testing.T, namespace string) *mesh {
	const status = `{"status": {"parents": [{"controllerName": "example.com/mesh",
		"parentRef": {"group": "core", "kind": "Service", "namespace": %q, "name": "web", "port": 3000}, "conditions": [
		{"type": "Accepted", "status": "True", "reason": "Accepted", %[2]s}, {"type": "ResolvedRefs", %s, %[2]s}]}]}}`
	resource := schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}
	m, routes := &mesh{}, kube.Client(t).Resource(resource).Namespace(namespace)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			route, err := routes.Get(ctx, "web", metav1.GetOptions{})
			if err != nil || m.paused.Load() {
				continue
			}
			generation, resolved := route.GetGeneration(), `"status": "True", "reason": "ResolvedRefs"`
			if m.refuses.Load() {
				generation, resolved = 0, `"status": "False", "reason": "BackendNotFound"`
			}
			common := fmt.Sprintf(`"message": "", "lastTransitionTime": "2020-01-01T00:00:00Z", "observedGeneration": %d`, generation)
			patch := fmt.Appendf(nil, status, namespace, common, resolved)
			if _, err := routes.Patch(ctx, "web", types.MergePatchType, patch, metav1.PatchOptions{}, "status"); ctx.Err() == nil {
				assert.NoError(t, err)
			}
		}
	})
	return m
}

// backends returns the Services that the route "web" leads to, and then their weights.
func backends(t *testing.T, namespace string) []string {
	return strings.Fields(kube.Kubectl(t, "-n", namespace, "get", "httproute", "web", "-o",
		"jsonpath={.spec..backendRefs[*].name} {.spec..backendRefs[*].weight}"))
}

func TestAStepWaitsForTheMeshAndEndsWhenThatRefuses(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	m := startMesh(t, s.Namespace)
	// No gateway ever accepts the second route.
	first := plain.and(inMesh, canary(servicedeploy.Step{Percent: 5, Approve: true}), func(b *builder) {
		b.WithHTTPRoute(servicedeploy.HTTPRoute{Name: "public", Gateway: pulumi.String("edge")})
	})
	s.Up(first.in(s.Namespace))
	client, err := operate.NewClient(kube.Config(t))
	require.NoError(t, err)
	web := operate.Workload{Kind: rollout.KindDeployment, Namespace: s.Namespace, Name: "web"}
	asks := func() bool {
		status, _ := client.Status(t.Context(), web)
		return status.Latest.Phase == "waiting for approval of step 1"
	}
	update := func(r release) func() (stack.Result, error) {
		ended := sync.OnceValues(func() (stack.Result, error) { return s.TryUp(r.in(s.Namespace)) })
		go func() { _, _ = ended() }() // The caller gets both.
		return ended
	}
	requireRestored := func(answer string) {
		t.Helper()
		require.Equal(t, []string{"web", "1"}, backends(t, s.Namespace))
		require.Len(t, kube.List[corev1.Service](t, s.Namespace, "services"), 1)
		requireAnswer(t, s.Namespace, "/", answer)
	}

	m.paused.Store(true)
	ended := update(first.saying("good 2"))
	kube.Eventually(t, "the route has weights", func() bool { return len(backends(t, s.Namespace)) == 4 })
	kube.Consistently(t, "the step waits for the mesh", 5*time.Second, func() bool { return !asks() })
	split := backends(t, s.Namespace)
	assert.Equal(t, []string{"95", "5"}, split[2:])
	assert.Equal(t, []string{"good 1", "good 2"}, []string{kube.Call(t, s.Namespace, split[0], "/"), kube.Call(t, s.Namespace, split[1], "/")})
	m.paused.Store(false)
	kube.Eventually(t, "the step waits for approval", asks)
	require.NoError(t, client.Promote(t.Context(), web))
	result, err := ended()
	require.NoError(t, err)
	requireContains(t, result, "The canary gets 5% of the requests through the HTTPRoute web, until")
	requireRestored("good 2")

	ended = update(first.saying("good 3"))
	kube.Eventually(t, "the step waits for approval", asks)
	m.refuses.Store(true)
	result, err = ended()
	require.Error(t, err)
	requireContains(t, result, "the canary could not be judged", "the HTTPRoute web is refused with BackendNotFound")
	requireRestored("good 2")
	requireNothingLeftOver(t, s.Namespace)
	s.Up(first.saying("good 2").in(s.Namespace))
	s.RequireSettled()
}

func TestCredentialsThatMayNotListRoutesGetARatioOfPods(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.NoImitation())
	startMesh(t, s.Namespace)
	limited := asDeployer(t, s, `
		{apiGroups: ["", apps, discovery.k8s.io, autoscaling, policy, networking.k8s.io], resources: ["*"], verbs: ["*"]},
		{apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, create, patch, delete, watch]}`)
	first := plain.and(inMesh, canary(servicedeploy.Step{Percent: 5}))
	s.Up(limited(first))
	before := deployment(t, s.Namespace)

	result := s.Fail(limited(first.saying("good 2").and(canary(servicedeploy.Step{Percent: 100}))))
	requireContains(t, result, "This release will stop before its canary", "needs a route, and its routes cannot be read")
	require.Equal(t, before.Generation, deployment(t, s.Namespace).Generation)

	result = s.Up(limited(first.saying("good 2")))
	requireContains(t, result, "with 1 of 2 pods, which is 50% (the step asks for 5%)",
		"shares are ratios of pods, because its routes cannot be read")
	require.Equal(t, "1", kube.Kubectl(t, "-n", s.Namespace, "get", "httproute", "web", "-o", "jsonpath={.metadata.generation}"))
	requireAnswer(t, s.Namespace, "/", "good 2")
	requireNothingLeftOver(t, s.Namespace)
}

// asDeployer returns what runs a release with credentials that have only these rules.
func asDeployer(t *testing.T, s *stack.Stack, rules string) func(release) pulumi.RunFunc {
	kube.Apply(t, s.Namespace, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deployer}, rules: [`+rules+`]}`)
	kube.Kubectl(t, "-n", s.Namespace, "create", "rolebinding", "deployer", "--role=deployer", "--user=deployer")
	kubeconfig := kube.KubeconfigOf(t, "deployer")
	return func(r release) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			provider, err := kubernetes.NewProvider(ctx, "limited", &kubernetes.ProviderArgs{Kubeconfig: pulumi.String(kubeconfig)})
			if err != nil {
				return err
			}
			return r.in(s.Namespace, pulumi.Providers(provider))(ctx)
		}
	}
}
