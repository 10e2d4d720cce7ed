//go:build e2e

package rollout_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

func pendingBehind(t *testing.T, p *proxy) (waiting *background, finish func()) {
	t.Helper()
	namespace := kube.Namespace(t)
	target, config := deploy(t, namespace, unschedulable), p.config()
	waiting = start(func(opts rollout.Options) error { return rollout.Wait(t.Context(), config, target, opts) })
	waiting.shows(t, "Unschedulable")
	return waiting, func() {
		deploy(t, namespace, unschedulable, "replicas: 0")
		kube.Eventually(t, "it has no pods", func() bool {
			return kube.Get[appsv1.Deployment](t, namespace, "deployments", "web").Status.Replicas == 0
		})
	}
}

func TestRidesOutFaults(t *testing.T) {
	t.Parallel()
	onWatches := func(body string) fault {
		return func(w http.ResponseWriter, r *http.Request) bool {
			if isWatch(r) {
				_, _ = io.WriteString(w, body)
			}
			return isWatch(r)
		}
	}
	for name, f := range map[string]fault{
		"closed watches": onWatches(""),
		"broken watches": onWatches(`{"type":"MODIFIED","object":{"meta`),
		"410 in a watch": onWatches(`{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}`),
		"410":            answer(http.StatusGone),
		"429":            answer(http.StatusTooManyRequests),
		"500":            answer(http.StatusInternalServerError),
		"503":            answer(http.StatusServiceUnavailable),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProxy(t)
			waiting, finish := pendingBehind(t, p)
			var hits atomic.Int64
			p.inject(func(w http.ResponseWriter, r *http.Request) bool {
				hits.Add(1)
				return f(w, r)
			})
			kube.Eventually(t, "the wait has met the fault", func() bool { return hits.Load() >= 10 })
			finish()
			p.inject(nil)
			require.NoError(t, <-waiting.done)
		})
	}
}

func TestRidesOutARestart(t *testing.T) {
	t.Parallel()
	p := newProxy(t)
	waiting, finish := pendingBehind(t, p)
	address := p.server.Listener.Addr().String()
	p.stop()
	waiting.shows(t, "connection refused")
	finish()

	// A starting API server refuses everyone until it has loaded its RBAC rules.
	p.inject(answer(http.StatusForbidden))
	p.listen(t, address)
	waiting.shows(t, "missing permission")
	p.inject(nil)
	require.NoError(t, <-waiting.done)
}

func TestRevokedAccessEndsTheWait(t *testing.T) {
	t.Parallel()
	for code, says := range map[int]string{
		http.StatusUnauthorized: "rejected the credentials", http.StatusForbidden: "missing permission to",
	} {
		p := newProxy(t)
		waiting, _ := pendingBehind(t, p)
		p.inject(answer(code))
		assert.Contains(t, requireReason(t, <-waiting.done, rollout.ReasonAccessDenied).Message, says)
	}
}

func TestHangingRequests(t *testing.T) {
	t.Parallel()
	p := newProxy(t)
	p.inject(hang)
	target := rollout.Target{Kind: rollout.KindDeployment, Namespace: "default", Name: "web"}

	err := rollout.Wait(t.Context(), p.config(), target, rollout.Options{Timeout: time.Second})
	_ = requireReason(t, err, rollout.ReasonTimeout)
	require.ErrorContains(t, err, "unanswered")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		cancel()
		return hang(w, r)
	})
	require.ErrorIs(t, rollout.Wait(ctx, p.config(), target, rollout.Options{}), context.Canceled)
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	apply(t, namespace, `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {PASSWORD: hunter2}}`)
	target := deploy(t, namespace, `containers: [{`+shell+`, envFrom: [{secretRef: {name: db}}],
		command: [sh, -c, 'echo "login $PASSWORD" | tee /dev/termination-log; exit 1']}]`)
	const (
		workloads = `{apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}`
		pods      = `, {apiGroups: [""], resources: [pods], verbs: [list, watch]}`
		logs      = `, {apiGroups: [""], resources: [pods/log], verbs: [get]}`
		events    = `, {apiGroups: [""], resources: [events], verbs: [list, watch]}`
		secrets   = `, {apiGroups: [""], resources: [secrets], verbs: [get]}`
	)
	as := func(user, rules string) *rest.Config {
		apply(t, namespace, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: `+user+`}, rules: [`+rules+`]}`)
		apply(t, namespace, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: `+user+`},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: `+user+`}, subjects: [{kind: User, name: `+user+`}]}`)
		config := kube.Config(t)
		config.Impersonate.UserName = user
		return config
	}
	run := func(config *rest.Config, known map[string][]string) error {
		return rollout.Wait(t.Context(), config, target, rollout.Options{Timeout: giveUp, KnownSecrets: known})
	}
	noPods, least := as("no-pods", workloads), as("least", workloads+pods)
	noSecrets, all := as("no-secrets", workloads+pods+logs+events), as("all", workloads+pods+logs+events+secrets)
	// The last binding is in force, and so the others are.
	kube.Eventually(t, "the roles are in force", func() bool {
		return !apierrors.IsForbidden(run(all, nil))
	})
	known := map[string][]string{"db": {"hunter2"}}

	report := requireReason(t, run(all, nil), rollout.ReasonCrashLoop)
	assert.Equal(t, []string{"login [secret]"}, report.Logs)
	assert.Empty(t, report.Notes)

	report = requireReason(t, run(noSecrets, nil), rollout.ReasonCrashLoop)
	assert.Contains(t, report.Error(), "missing permission to get secrets")
	assert.NotContains(t, report.Error(), "login")
	assert.Equal(t, []string{"login [secret]"}, requireReason(t, run(noSecrets, known), rollout.ReasonCrashLoop).Logs)

	report = requireReason(t, run(least, known), rollout.ReasonCrashLoop)
	assert.Contains(t, report.Error(), "missing permission to get pods/log")
	assert.Contains(t, report.Error(), "missing permission to list events")

	assert.Contains(t, requireReason(t, run(noPods, nil), rollout.ReasonAccessDenied).Message,
		"missing permission to list pods in namespace "+namespace)
}

// The lab has no identity provider, but a service account's token has the form of an ID token.
func TestAnOIDCLogin(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	kube.Kubectl(t, "-n", namespace, "create", "role", "waiter", "--verb=list,watch", "--resource=deployments,replicasets,pods")
	kube.Kubectl(t, "-n", namespace, "create", "rolebinding", "waiter", "--role=waiter", "--serviceaccount="+namespace+":default")
	config := rest.AnonymousClientConfig(kube.Config(t))
	config.AuthProvider = &clientapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": "https://issuer.invalid", "client-id": namespace,
		"id-token": kube.Kubectl(t, "-n", namespace, "create", "token", "default"),
	}}
	target := deploy(t, namespace, healthy, "replicas: 0")
	var err error
	kube.Eventually(t, "the role is in force", func() bool {
		err = rollout.Wait(t.Context(), config, target, rollout.Options{Timeout: giveUp})
		return !apierrors.IsForbidden(err)
	})
	require.NoError(t, err)
}

func TestWaitsShareWatches(t *testing.T) {
	t.Parallel()
	const count = 30
	namespace, p := kube.Namespace(t), newProxy(t)
	waiter, err := rollout.NewWaiter(p.config())
	require.NoError(t, err)
	assert.Zero(t, p.requests.Load())

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var waits []*background
	for i := range count {
		target := release(t, namespace, rollout.KindDeployment, fmt.Sprint("web-", i), unschedulable, "replicas: 1")
		waits = append(waits, start(func(opts rollout.Options) error { return waiter.Wait(ctx, target, opts) }))
	}
	for _, waiting := range waits {
		waiting.shows(t, "Unschedulable")
	}
	// Deployments, ReplicaSets, pods and two for events.
	kube.Eventually(t, "five watches are open", func() bool { return p.watches.Load() == 5 })
	requests := p.requests.Load()
	kube.Consistently(t, "nothing polls", time.Second, func() bool { return p.requests.Load() <= requests+5 })

	cancel()
	for _, waiting := range waits {
		require.ErrorIs(t, <-waiting.done, context.Canceled)
	}
	kube.Eventually(t, "the watches are closed", func() bool { return p.watches.Load() == 0 })
}

// A busy kubelet's status lags like this, by itself.
func TestExitIsSeenThroughAStaleStatus(t *testing.T) {
	t.Parallel()
	namespace, p := kube.Namespace(t), newProxy(t)
	target := deploy(t, namespace, `containers: [{`+shell+`, volumeMounts: [{name: v, mountPath: /v}],
		command: [sh, -c, 'until test -e /v/stop; do sleep 0.2; done; sleep 1; exit 1']}], volumes: [{name: v, emptyDir: {}}]`)
	var frozen []byte
	kube.Eventually(t, "the pod is ready", func() bool {
		frozen = []byte(kube.Kubectl(t, "get", "--raw", "/api/v1/namespaces/"+namespace+"/pods"))
		return bytes.Contains(frozen, []byte(`"ready":true`))
	})
	kube.Kubectl(t, "-n", namespace, "exec", "deployment/web", "--", "touch", "/v/stop")
	deployment := kube.Get[appsv1.Deployment](t, namespace, "deployments", "web")
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case isWatch(r):
			return hang(w, r)
		case strings.HasSuffix(r.URL.Path, "/pods"):
			_, _ = w.Write(frozen)
		case strings.HasSuffix(r.URL.Path, "/deployments"):
			_ = json.NewEncoder(w).Encode(appsv1.DeploymentList{
				ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: []appsv1.Deployment{*deployment},
			})
		default:
			return false
		}
		return true
	})
	err := rollout.Wait(t.Context(), p.config(), target, rollout.Options{Settle: 10 * time.Second, Timeout: 15 * time.Second})
	assert.Equal(t, "1 of 1 pods ready, checking that they stay up", requireReason(t, err, rollout.ReasonTimeout).Status)
}
