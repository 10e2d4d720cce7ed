//go:build e2e

package safe_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestChecksRunAfterTheRollout(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	var failure *check.Error
	first := release{message: "good 1", password: s.Secret("first-password")}.and(stopsAtOnce, func(b *builder) {
		b.WithReplicas(2).OnCheckFailure(func(e *check.Error) { failure = e })
	})
	var checkedPods []string
	inGo := check.Func("in Go", func(ctx context.Context, candidate check.Candidate) error {
		checkedPods = append(checkedPods, candidate.Pods...)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, candidate.URL+"/hostname", nil)
		if err != nil {
			return err
		}
		response, err := candidate.Client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		assert.Equal(t, candidate.Pods[0], string(body))
		return err
	})
	passing := first.and(checked(
		check.HTTP("/file?path=/tmp/note").Method(http.MethodPut).Body("written by a check").
			Header("Authorization", "Bearer "+s.Secret("a-check-token")),
		check.HTTP("/file?path=/tmp/note").Contains("by a check").HasHeader("content-type", "text/plain").Within(time.Minute),
		check.HTTP("/nothing").Status(http.StatusNotFound),
		check.Command("sh", "-c", `test -n "$PASSWORD" && test "$(/bin/app get $TARGET_URL/)" = "$MESSAGE"`),
		check.Command("wget", "-qO-", "$(TARGET_URL)/healthz").Image("localhost:5000/busybox:1"),
		inGo,
	))
	s.Up(passing.in(s.Namespace))
	require.Len(t, checkedPods, 2)
	require.Empty(t, s.Up(nil).Changes)
	require.Len(t, checkedPods, 2, "an unchanged release is not checked again")

	// Only the checks change from here on.
	result := s.Fail(first.and(checked(check.HTTP("/env/PASSWORD").Contains("another").Attempts(2))).in(s.Namespace))
	requireContains(t, result, "check GET /env/PASSWORD failed")
	require.Contains(t, checkedPods, failure.Pod)
	require.Equal(t, &check.Error{Check: "GET /env/PASSWORD", Pod: failure.Pod, Expected: "a body with `another`",
		Got: "status 200: [secret]", Attempts: 2}, failure)

	s.Fail(first.and(checked(check.Command("sh", "-c", `echo "denied for $PASSWORD"; exit 7`))).in(s.Namespace))
	require.Equal(t, "exit code 7", failure.Got)
	require.Equal(t, []string{"denied for [secret]"}, failure.Logs)

	s.Fail(first.and(checked(check.HTTP("/").Port(9))).in(s.Namespace))
	require.Contains(t, failure.Got, "cannot reach port 9")
	requireNothingLeftOver(t, s.Namespace)
}

// The lab enforces no NetworkPolicy, so this drops every packet to the pod from outside it, and reads the policy's selectors.
func TestChecksWorkUnderANetworkPolicy(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := release{message: "good 1"}.and(stopsAtOnce, canary(), func(b *builder) { b.AllowFrom("gateway") })
	s.Up(first.in(s.Namespace))

	var blocked func()
	isolate := check.Func("isolate", func(ctx context.Context, candidate check.Candidate) error {
		pod := kube.Get[corev1.Pod](t, s.Namespace, "pods", candidate.Pods[0])
		policy := kube.Get[networkingv1.NetworkPolicy](t, s.Namespace, "networkpolicies", "web")
		assert.True(t, labels.SelectorFromSet(policy.Spec.PodSelector.MatchLabels).Matches(labels.Set(pod.Labels)),
			"the policy does not cover the canary")
		assert.Equal(t, "true", pod.Labels["member.servicedeploy/web"], "other services do not admit the canary")
		assert.Equal(t, map[string]string{"servicedeploy/check": "web"}, policy.Spec.Ingress[0].From[1].PodSelector.MatchLabels)
		blocked = kube.Block(t, pod.Status.PodIP, 4000)
		_, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, "4000"))
		assert.ErrorIs(t, err, syscall.ECONNREFUSED, "the pod is not blocked")
		return nil
	})
	lift := check.Func("lift", func(context.Context, check.Candidate) error { blocked(); return nil })
	next := first.saying("good 2").and(func(b *builder) { b.WithPort(4000).WithProbePort(4001) }, checked(isolate, answersWell, lift,
		check.Command("sh", "-c", `test "$LABEL" = web`)), func(b *builder) {
		b.WithFieldEnv("LABEL", "metadata.labels['servicedeploy/check']")
	})
	s.Up(next.in(s.Namespace))
}

func TestMissingPermissionsAreNamedBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.NoImitation())
	limited := asDeployer(t, s, `
		{apiGroups: [apps], resources: [deployments, replicasets], verbs: ["*"]},
		{apiGroups: [""], resources: [services, configmaps, events], verbs: ["*"]},
		{apiGroups: ["", discovery.k8s.io], resources: [pods, endpoints, endpointslices], verbs: [get, list, watch]}`)
	first := release{message: "good 1"}.and(stopsAtOnce, canary(), rollback)
	s.Up(limited(first))
	before := deployment(t, s.Namespace)

	result := s.Fail(limited(first.saying("good 2").and(checked(answersWell, check.Command("true")))))
	for _, missing := range []string{"get pods/portforward", "create jobs.batch", "watch jobs.batch"} {
		requireContains(t, result, fmt.Sprintf("%s in namespace %s", missing, s.Namespace))
	}
	require.Equal(t, before.Generation, deployment(t, s.Namespace).Generation)
	requireContains(t, s.Up(limited(first.saying("good 2"))), "The canary has passed")
}
