//go:build e2e

// Package safe_test runs checks, canaries, soaks and rollbacks with the real engine, provider and cluster.
package safe_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

type builder = servicedeploy.ServiceDeployment

// answersWell passes for a message such as "good 2".
var answersWell = check.HTTP("/").Contains("good")

// release is one version of a service.
type release struct {
	// message is its answer. The default tag is 1.
	message, tag string
	// name is "web" by default.
	name string
	// password, if set, reaches it through a Secret.
	password string
	with     []func(*builder)
}

func (r release) and(more ...func(*builder)) release {
	r.with = slices.Concat(r.with, more)
	return r
}

func (r release) saying(message string) release {
	r.message = message
	return r
}

func (r release) tagged(tag string) release {
	r.tag = tag
	return r
}

func (r release) in(namespace string, opts ...pulumi.ResourceOption) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		web := servicedeploy.New(cmp.Or(r.name, "web"), pulumi.String("localhost:5000/app:"+cmp.Or(r.tag, "1"))).
			InNamespace(pulumi.String(namespace)).
			WithEnv("MESSAGE", pulumi.String(r.message)).WithHealthCheck("/healthz")
		if r.password != "" {
			db, err := secrets.New("db", pulumi.StringMap{"password": pulumi.String(r.password)}).InNamespace(pulumi.String(namespace)).
				Deploy(ctx, opts...)
			if err != nil {
				return err
			}
			web.WithSecret("PASSWORD", db.Key("password"))
		}
		_, err := web.With(r.with...).Deploy(ctx, opts...)
		return err
	}
}

func checked(checks ...check.Check) func(*builder) {
	return func(b *builder) { b.WithChecks(checks...) }
}

func canary(steps ...servicedeploy.Step) func(*builder) {
	return func(b *builder) { b.WithCanary(steps...) }
}

func rollback(b *builder) { b.WithRollback() }

func stopsAtOnce(b *builder) { b.WithDrainDelay(0) }

func crashes(b *builder) { b.WithCommand("/bin/app", "exit", "3", "0", "cannot reach the database") }

// crashesOnceReady serves, and exits some seconds after its probes have passed.
func crashesOnceReady(b *builder) {
	b.WithCommand("sh", "-c", "/bin/app & until /bin/app get http://localhost:3000/healthz; do sleep 0.2; done; sleep 6; "+
		"echo lost the queue; exit 3")
}

func deployment(t *testing.T, namespace string) *appsv1.Deployment {
	t.Helper()
	return kube.Get[appsv1.Deployment](t, namespace, "deployments", "web")
}

// requireAnswer allows for kube-proxy, which lags behind a rollout.
func requireAnswer(t *testing.T, namespace, path, want string) {
	t.Helper()
	kube.Eventually(t, path+" answers "+want, func() bool { return strings.TrimSpace(kube.Call(t, namespace, "web", path)) == want })
}

// watchAnswers sends requests until its result is called. None of them may fail.
func watchAnswers(t *testing.T, s *stack.Stack) (answers func() []string) {
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web"))
	return func() []string {
		t.Helper()
		seen := stop()
		require.Empty(t, seen.Failures)
		return slices.Sorted(maps.Keys(seen.Answers))
	}
}

func requireNothingLeftOver(t *testing.T, namespace string) {
	t.Helper()
	kube.Eventually(t, "the canary and the Jobs are gone, with their pods", func() bool {
		return !kube.Exists(t, namespace, "deployments", "web-canary") && len(kube.List[batchv1.Job](t, namespace, "jobs")) == 0 &&
			len(kube.List[corev1.Pod](t, namespace, "pods", "servicedeploy/canary"))+len(kube.List[corev1.Pod](t, namespace, "pods",
				batchv1.JobNameLabel)) == 0
	})
}

func requireContains(t *testing.T, result stack.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		require.Contains(t, result.Text, text)
	}
}
