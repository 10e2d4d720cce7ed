//go:build e2e

package examples

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const platformDir = "examples/platform"

var services = []string{
	"accounts", "admin", "cart", "catalog", "gateway", "inventory", "notifications",
	"orders", "payments", "reviews", "search", "sessions", "shipping", "storefront",
}

var platformSecrets = map[string]string{
	"registryPassword": "registry-9d41c7e0",
	"databaseUrl":      "postgres://app:5b1f0a77@db/shop",
	"databaseOwnerUrl": "postgres://owner:c83e62d9@db/shop",
	"sessionKey":       "session-70aa15f3",
	"webhookKey":       "webhook-e2946b0c",
	"paymentToken":     "payment-3fd8a541",
}

// carrierToken is in the example's env file.
const carrierToken = "example-yamato-token"

// platform is a stack of the example, which makes a namespace of its own.
type platform struct {
	*stack.Stack
	namespace string
}

func TestPlatform(t *testing.T) {
	t.Parallel()
	p := newPlatform(t)
	precompile(p.Stack)

	up := p.switchTo(t, "production")
	assert.Subset(t, up.Changes, []string{"create Deployment shipping", "create Job migrate", "create CronJob sales-report"})
	assert.Equal(t, "http://gateway."+p.namespace+".svc.cluster.local:80", p.Outputs()["url"].Value)
	assert.Len(t, p.requireAnswers(t), len(services), "each service has pods of its own")
	p.requireJobsRanInOrder(t)
	p.RequireSettled()
	addresses, migration := p.clusterIPs(t), p.job(t, "migrate").UID

	p.switchTo(t, "monopod")
	kube.Eventually(t, "only the monopod and the cache run", func() bool { return p.servingPods(t) == 2 })
	assert.Len(t, p.requireAnswers(t), 1, "one pod answers for every service")
	p.requireKept(t, addresses, migration)

	// The language host has compiled the program for each step so far. From here on that would only cost time.
	p.UseBinary(release.BuildCheckout(t, platformDir))
	p.Configure("images", `{"seed": "localhost:5000/app:2"}`)
	p.switchTo(t, "suspended")
	assert.Nil(t, p.job(t, "seed").Status.StartTime, "a Job that changed while suspended must wait")
	kube.Eventually(t, "no pod runs", func() bool { return p.servingPods(t) == 0 })
	deployments := kube.List[appsv1.Deployment](t, p.namespace, "deployments")
	assert.Len(t, deployments, len(services)+1)
	for _, deployment := range deployments {
		assert.Equal(t, new(int32(0)), deployment.Spec.Replicas, deployment.Name)
	}
	assert.Equal(t, new(true), kube.Get[batchv1.CronJob](t, p.namespace, "cronjobs", "sales-report").Spec.Suspend)
	p.requireKept(t, addresses, migration)

	p.switchTo(t, "production")
	assert.EqualValues(t, 1, p.job(t, "seed").Status.Succeeded, "waking runs the changed Job")
	assert.Len(t, p.requireAnswers(t), len(services), "each service has pods of its own again")
	assert.Equal(t, new(false), kube.Get[batchv1.CronJob](t, p.namespace, "cronjobs", "sales-report").Spec.Suspend)
	p.requireKept(t, addresses, migration)

	p.Destroy()
	assert.False(t, kube.Exists(t, "", "namespaces", p.namespace))
}

func newPlatform(t *testing.T) platform {
	t.Helper()
	s := stack.New(t, stack.FromProject(filepath.Join(checkout, platformDir, "Pulumi.yaml")))

	p := platform{Stack: s, namespace: s.Namespace + "-shop"}
	t.Cleanup(func() { kube.Kubectl(t, "delete", "namespace", p.namespace, "--ignore-not-found", "--wait=false") })
	s.Configure("namespace", p.namespace)
	s.Configure("livePayments", "true")
	s.ConfigureSecrets(platformSecrets)
	s.Secret(carrierToken)
	return p
}

func (p platform) switchTo(t *testing.T, mode string) stack.Result {
	t.Helper()
	t.Logf("deploying in %s mode", mode)
	p.Configure("mode", mode)
	return p.Up(nil)
}

// requireAnswers calls every Service, and returns the names of the pods that answered.
func (p platform) requireAnswers(t *testing.T) map[string]bool {
	t.Helper()
	pods := map[string]bool{}
	for _, name := range services {
		pods[kube.Call(t, p.namespace, name, "/hostname")] = true
	}
	for _, check := range []struct{ service, path, want string }{
		{"cache", "/healthz", "ok"},
		{"shipping", "/env/YAMATO_TOKEN", carrierToken},
		{"payments", "/env/PAYMENT_TOKEN", platformSecrets["paymentToken"]},
		{"orders", "/env/DATABASE_URL", platformSecrets["databaseUrl"]},
		{"payments", "/env/ORDERS_URL", "http://orders." + p.namespace + ".svc.cluster.local:3000"},
		{"gateway", "/file?path=/etc/gateway/routes.yaml", string(read(t, checkout, platformDir, "config/routes.yaml"))},
		{"search", "/file?path=/etc/search/synonyms.txt", string(read(t, checkout, platformDir, "config/synonyms.txt"))},
	} {
		require.Equal(t, check.want, kube.Call(t, p.namespace, check.service, check.path), "%s%s", check.service, check.path)
	}
	return pods
}

func (p platform) requireJobsRanInOrder(t *testing.T) {
	t.Helper()
	for _, name := range []string{"migrate", "seed", "smoke-test"} {
		require.EqualValues(t, 1, p.job(t, name).Status.Succeeded, name)
	}
	migrated := p.job(t, "migrate").Status.CompletionTime
	require.NotNil(t, migrated)
	for _, name := range services {
		created := kube.Get[appsv1.Deployment](t, p.namespace, "deployments", name).CreationTimestamp
		assert.False(t, created.Before(migrated), "%s was created before the migration had finished", name)
	}
}

// requireKept checks what a change of mode must leave alone.
func (p platform) requireKept(t *testing.T, addresses map[string]string, migration types.UID) {
	t.Helper()
	assert.Equal(t, addresses, p.clusterIPs(t), "a Service was replaced")
	assert.Equal(t, migration, p.job(t, "migrate").UID, "the migration was replaced, so it runs again")
}

func (p platform) job(t *testing.T, name string) batchv1.Job {
	t.Helper()
	jobs := kube.List[batchv1.Job](t, p.namespace, "jobs", "app.kubernetes.io/name="+name)
	require.Len(t, jobs, 1, name)
	return jobs[0]
}

func (p platform) clusterIPs(t *testing.T) map[string]string {
	t.Helper()
	addresses := map[string]string{}
	for _, service := range kube.List[corev1.Service](t, p.namespace, "services") {
		addresses[service.Name] = service.Spec.ClusterIP
	}
	return addresses
}

// servingPods counts the pods that do not belong to a Job, those that are stopping included.
func (p platform) servingPods(t *testing.T) int {
	t.Helper()
	return len(kube.List[corev1.Pod](t, p.namespace, "pods", "!"+batchv1.JobNameLabel))
}
