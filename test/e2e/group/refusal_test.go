//go:build e2e

package group_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const allAsBefore = "Every service has the release that it had before this update."

// pair is an API and then a web server, with a rollback.
func pair(s *stack.Stack, version string, web func(*builder)) *servicedeploy.Group {
	group := servicedeploy.NewGroup("shop").WithRollback()
	group.Add(server(s.Namespace, "web", "1", version).With(web).After(group.Add(server(s.Namespace, "api", "1", version))))
	return group
}

func requirePair(t *testing.T, s *stack.Stack, api, web string) {
	t.Helper()
	requireAnswer(t, s, "api", "/", api)
	requireAnswer(t, s, "web", "/", web)
}

func TestARefusedWriteTakesTheGroupBack(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := func(version string, nodePort int) pulumi.RunFunc {
		group := pair(s, version, func(b *builder) {
			rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}, ResourceNames: []string{version}}
			b.WithIdentity(servicedeploy.Identity{Rules: []rbacv1.PolicyRule{rule}}).
				WithEnv("PASSWORD", pulumi.ToSecret(pulumi.String(s.Secret("password-"+version))).(pulumi.StringOutput))
			if nodePort != 0 {
				b.WithNodePort(nodePort)
			}
		})
		return func(ctx *pulumi.Context) error { return errorOf(group.Deploy(ctx)) }
	}
	roleNames := func() []string { return kube.Get[rbacv1.Role](t, s.Namespace, "roles", "web").Rules[0].ResourceNames }
	requireBack := func(program pulumi.RunFunc, cause, row string) {
		t.Helper()
		s.Auto.Workspace().SetProgram(program)
		_, err := s.Auto.Up(t.Context()) // It runs no preview, which would find some of these.
		require.ErrorContains(t, err, cause)
		s.RequireNoLeak(err.Error())
		require.Regexp(t, `(?s)api +Deployment .* rolled back: another member failed.* web +Deployment .* `+row+`.*`+allAsBefore, err.Error())
		requirePair(t, s, "1", "1")
		require.Equal(t, []string{"1"}, roleNames())
	}
	s.Up(program("1", 0))

	kube.Kubectl(t, "-n", s.Namespace, "create", "quota", "secrets", "--hard=secrets=0")
	kube.Eventually(t, "the quota is in effect", func() bool {
		return len(kube.Get[corev1.ResourceQuota](t, s.Namespace, "resourcequotas", "secrets").Status.Used) > 0
	})
	requireBack(program("2", 0), "exceeded quota", "stopped: the write of its Secret failed")
	kube.Kubectl(t, "-n", s.Namespace, "delete", "quota", "secrets")

	kube.Kubectl(t, "-n", s.Namespace, "create", "service", "nodeport", "other", "--tcp=80")
	taken := int(kube.Get[corev1.Service](t, s.Namespace, "services", "other").Spec.Ports[0].NodePort)
	requireBack(program("2", taken), "port is already allocated", "rolled back: the write of its Service failed")

	kube.Kubectl(t, "-n", s.Namespace, "delete", "service", "other")
	s.Up(nil)
	requirePair(t, s, "2", "2")
	require.Equal(t, []string{"2"}, roleNames())
	s.RequireSettled()
}

func TestAMemberThatAnotherResourceHoldsUpTakesTheGroupBack(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	var ready atomic.Value
	program := func(version string, fails bool) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			hook, _ := ctx.RegisterResourceHook("fails", func(*pulumi.ResourceHookArgs) error {
				if fails {
					return errors.New("the database is out of room")
				}
				return nil
			}, nil)
			database, err := pulumi.NewStash(ctx, "database", &pulumi.StashArgs{Input: pulumi.String(version)},
				pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeUpdate: []*pulumi.ResourceHook{hook}}))
			if err != nil {
				return err
			}
			shop, err := pair(s, version, func(b *builder) { b.DependsOn(database) }).Deploy(ctx)
			if err == nil && !ctx.DryRun() {
				shop.Services["web"].Ready.ApplyT(func(bool) bool { ready.Store(version); return true })
			}
			return err
		}
	}
	s.Up(program("1", false))
	text := s.Fail(program("2", true), optup.ContinueOnError()).Text
	require.Contains(t, text, `member "web" was skipped`)
	require.Contains(t, text, allAsBefore)
	require.Equal(t, "1", ready.Load())
	requirePair(t, s, "1", "1")

	// To leave a member out on purpose is no failure.
	const urn = "urn:pulumi:test::e2e::servicedeploy:index:ServiceDeployment$%s::api"
	only := optup.Target([]string{fmt.Sprintf(urn, "kubernetes:apps/v1:Deployment"), fmt.Sprintf(urn, "pulumi:index:Stash")})
	require.Contains(t, s.Up(program("3", false), only).Text, "is released only in part")
	requirePair(t, s, "3", "1")
}
