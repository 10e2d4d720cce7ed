//go:build e2e

package group_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/releases"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func clientFor(t *testing.T, s *stack.Stack, kind rollout.Kind, name string) (*releases.Client, releases.Workload) {
	t.Helper()
	client, err := releases.NewClient(kube.Config(t))
	require.NoError(t, err)
	return client, releases.Workload{Kind: kind, Namespace: s.Namespace, Name: name}
}

func results(t *testing.T, client *releases.Client, w releases.Workload) (all []string) {
	t.Helper()
	history, err := client.History(t.Context(), w)
	require.NoError(t, err)
	for _, each := range history {
		all = append(all, strings.TrimSpace(fmt.Sprint(each.Number, " ", each.Result, " ", each.Cause)))
	}
	return all
}

func TestARollbackByHandHoldsUntilItIsUnpinned(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := func(tag string, port, replicas int) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			password := pulumi.ToSecret(pulumi.String(s.Secret("password-of-" + tag))).(pulumi.StringOutput)
			return errorOf(server(s.Namespace, "api", tag, tag).WithEnv("PASSWORD", password).WithPort(port).WithReplicas(replicas).Deploy(ctx))
		}
	}
	s.Up(program("1", 3000, 1))
	oldURL := kube.URL(t, s.Namespace, "api")
	s.Up(program("2", 4000, 1))
	client, api := clientFor(t, s, rollout.KindDeployment, "api")
	history, err := client.History(t.Context(), api)
	require.NoError(t, err)
	require.Len(t, history, 2)
	assert.EqualValues(t, image("2"), history[1].Images[0].Image)
	assert.Contains(t, history[1].Images[0].Digest, "sha256:")
	assert.NotEmpty(t, history[1].Stack)
	assert.Regexp(t, `^[0-9a-f]{12}`, history[1].Commit)
	assert.NotContains(t, fmt.Sprint(kube.List[corev1.ConfigMap](t, s.Namespace, "configmaps")), "password-of")

	planned, err := client.Rollback(t.Context(), api, releases.Options{DryRun: true})
	require.NoError(t, err)
	require.Equal(t, 1, planned.To.Number)
	require.Equal(t, []string{"1 passed", "2 passed"}, results(t, client, api))

	_, err = client.Rollback(t.Context(), api, releases.Options{})
	require.NoError(t, err)
	requireOld := func() {
		t.Helper()
		requireAnswer(t, s, "api", "/env/PASSWORD", "password-of-1")
		kube.Eventually(t, "the old port answers", func() bool {
			answer, err := (&http.Client{Timeout: time.Second}).Head(oldURL)
			return err == nil && answer.Body.Close() == nil
		})
	}
	requireOld()
	assert.Contains(t, s.Up(program("2", 4000, 1)).Text, "was rolled back by hand, so this update leaves it alone")
	s.Up(program("2", 4000, 2), optup.Refresh())
	requireOld()
	// A pod that starts now needs the old Secret to be there still.
	kube.Kubectl(t, "-n", s.Namespace, "delete", "pods", "--all")
	requireOld()
	status, err := client.Status(t.Context(), api)
	require.NoError(t, err)
	assert.True(t, status.Pinned && status.Running == 3 && status.Latest.Restores == 1, "%+v", status)

	changed, err := client.Unpin(t.Context(), api)
	require.NoError(t, err)
	require.True(t, changed)
	s.Up(program("2", 4000, 2))
	requireAnswer(t, s, "api", "/env/PASSWORD", "password-of-2")
	require.Len(t, kube.Get[corev1.Service](t, s.Namespace, "services", "api").Spec.Ports, 1)
	require.Equal(t, []string{"1 passed", "2 passed", "3 passed", "4 passed"}, results(t, client, api))
	s.RequireSettled()
}

func TestAGroupIsRolledBackByHand(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := func(db, api, web string) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			group := servicedeploy.NewGroup("shop")
			store := group.AddStatefulSet(server(s.Namespace, "db", "1", db))
			group.AddJob(migration(s.Namespace, db))
			group.Add(server(s.Namespace, "api", "1", api).After(store))
			group.Add(server(s.Namespace, "web", "1", web).After(store))
			return errorOf(group.Deploy(ctx))
		}
	}
	requireAnswers := func(db, api, web string) {
		t.Helper()
		for name, want := range map[string]string{"db": db, "api": api, "web": web} {
			requireAnswer(t, s, name, "/", want)
		}
	}
	s.Up(program("1", "1", "1"))
	s.Up(program("2", "2", "1"))
	client, db := clientFor(t, s, rollout.KindStatefulSet, "db")
	ran := migrations(t, s)
	done, err := client.RollbackGroup(t.Context(), s.Namespace, "shop", releases.Options{})
	require.NoError(t, err)
	require.Subset(t, ran, migrations(t, s))
	require.Len(t, done, 2)
	require.Equal(t, []string{"api", "db"}, []string{done[0].Name, done[1].Name})
	requireAnswers("1", "1", "1")

	// One gets a new release, and the other the program's again, although Pulumi has nothing to write for it.
	_, err = client.Unpin(t.Context(), db)
	require.NoError(t, err)
	s.Up(program("2", "3", "1"))
	requireAnswers("2", "3", "1")
	s.RequireSettled()
}

func TestARollbackThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := func(password string, more ...func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			secret := pulumi.ToSecret(pulumi.String(s.Secret(password))).(pulumi.StringOutput)
			return errorOf(server(s.Namespace, "api", "1", "").WithEnv("PASSWORD", secret).With(more...).Deploy(ctx))
		}
	}
	s.Up(program("first-password"))
	first := kube.Versions(t, s.Namespace, "secrets")[0]
	client, api := clientFor(t, s, rollout.KindDeployment, "api")
	refusal := func(options releases.Options) error { return errorOf(client.Rollback(t.Context(), api, options)) }
	require.ErrorContains(t, refusal(releases.Options{}), "has passed before this one")

	var whileChecking error
	var phase string
	s.Up(program("second-password", func(b *builder) {
		b.WithChecks(check.Func("ask", func(context.Context, check.Candidate) error {
			whileChecking = refusal(releases.Options{})
			for deadline := time.Now().Add(20 * time.Second); phase != "checking" && time.Now().Before(deadline); time.Sleep(time.Second) {
				status, _ := client.Status(t.Context(), api)
				phase = status.Latest.Phase
			}
			return nil
		}))
	}))
	require.ErrorContains(t, whileChecking, "is being released")
	require.Equal(t, "checking", phase)

	kube.Kubectl(t, "-n", s.Namespace, "delete", "secret", first)
	require.ErrorContains(t, refusal(releases.Options{}), "needs the Secret "+first+", which is gone")
	require.ErrorContains(t, refusal(releases.Options{To: 7}), "has no release 7")
	require.Equal(t, []string{"1 passed", "2 passed"}, results(t, client, api))
}
