//go:build e2e

package service_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func requireVersions(t *testing.T, s *stack.Stack, resource string, count int) []string {
	t.Helper()
	var names []string
	kube.Eventually(t, strconv.Itoa(count)+" "+resource+" are left", func() bool {
		names = kube.Versions(t, s.Namespace, resource)
		return len(names) == count
	})
	return names
}

func requireNoVersions(t *testing.T, s *stack.Stack) {
	t.Helper()
	kube.Eventually(t, "no version and no owner is left", func() bool {
		return kube.Kubectl(t, "-n", s.Namespace, "get", "secrets,configmaps", "-l", "app.kubernetes.io/managed-by", "-o", "name") == ""
	})
}

func TestTheLastThreeRevisionsKeepTheirVersions(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(rotating(s, "passw0rd-1", "level-1", nil))
	first := slices.Concat(requireVersions(t, s, "secrets", 1), requireVersions(t, s, "configmaps", 1))
	s.Up(rotating(s, "passw0rd-2", "level-2", nil))
	s.Up(rotating(s, "passw0rd-3", "level-3", nil))
	_, err := s.UpWithPlan(rotating(s, "passw0rd-4", "level-4", nil))
	require.NoError(t, err)
	require.NotContains(t, requireVersions(t, s, "secrets", 3), first[0])
	require.NotContains(t, requireVersions(t, s, "configmaps", 3), first[1])
	s.RequireSettled()

	// The program drops both, and so has no Secret left that could start a sweep.
	s.Up(deploying(web(s, "api", "")))
	requireVersions(t, s, "secrets", 2)
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "undo", "deployment/api", "--to-revision=3")
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "status", "deployment/api", "--timeout=2m")
	requireAnswer(t, s, "api", "/env/PW", "passw0rd-3")
	requireAnswer(t, s, "api", "/env/LEVEL", "level-3")

	s.Destroy()
	requireNoVersions(t, s)
}

func TestWhatNoGateWaitsForKeepsItsVersions(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	release := func(password string, more ...func(*builder)) pulumi.RunFunc {
		s.Secret(password)
		return func(ctx *pulumi.Context) error {
			key := func(name string) secrets.Ref {
				secret, err := secrets.New(name, pulumi.StringMap{"key": pulumi.String(password)}).InNamespace(s.NS()).Deploy(ctx)
				require.NoError(t, err)
				return secret.Key("key")
			}
			key("unused")
			spec, err := podbuilder.New("plain").WithContainer(podbuilder.NewContainer("app", image).
				WithSecret("PW", key("plain")).WithPort("http", 3000).WithHealthCheck("/healthz")).DeploymentSpec(1)
			return errors.Join(err,
				errorOf(pappsv1.NewDeployment(ctx, "plain", &pappsv1.DeploymentArgs{Metadata: inNamespace(s), Spec: spec})),
				deploying(web(s, "hasty", "").WithSecret("PW", key("hasty")).WithWait(servicedeploy.WaitNever).With(more...))(ctx),
				errorOf(web(s, "nightly", "").WithSecret("PW", key("nightly")).WithCommand("/bin/app", "idle").
					DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "0 0 1 1 *"})))
		}
	}
	s.Up(release("first-passw0rd"))
	old := requireVersions(t, s, "secrets", 4) // Sorted: hasty, nightly, plain and unused.
	kube.Kubectl(t, "-n", s.Namespace, "create", "job", "run", "--from=cronjob/nightly")
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "status", "deployment/hasty", "--timeout=2m")

	s.Up(release("second-passw0rd", crash))
	require.Subset(t, requireVersions(t, s, "secrets", 7), old[:3])
	kube.Kubectl(t, "-n", s.Namespace, "delete", "pods", "-l", "app=hasty")
	kube.Eventually(t, "the old release runs again", func() bool { return deployment(t, s, "hasty").Status.ReadyReplicas == 1 })
	requireAnswer(t, s, "hasty", "/env/PW", "first-passw0rd")

	// The run's version goes with the run, without an update.
	kube.Kubectl(t, "-n", s.Namespace, "delete", "job", "run")
	require.NotContains(t, requireVersions(t, s, "secrets", 6), old[1])
	s.Destroy()
	requireNoVersions(t, s)
}

func TestAVersionFollowsTheOptionsOfItsProgram(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	directory := t.TempDir()
	release := func(value, name string, opts ...pulumi.ResourceOption) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			deploy := func(name, value string, opts ...pulumi.ResourceOption) error {
				return errorOf(configmaps.New(name, pulumi.StringMap{"key": pulumi.String(value)}).InNamespace(s.NS()).Deploy(ctx, opts...))
			}
			var keeper pulumi.ResourceState
			require.NoError(t, ctx.RegisterComponentResource("test:index:Keeper", "keeper", &keeper,
				pulumi.RetainOnDelete(true), pulumi.Protect(value != "last")))
			files := &kubernetes.ProviderArgs{RenderYamlToDirectory: pulumi.String(directory), Kubeconfig: pulumi.String("")}
			renderer, err := kubernetes.NewProvider(ctx, "render", files)
			require.NoError(t, err)
			return errors.Join(deploy(name, "same", opts...), deploy("rendered", value, pulumi.Provider(renderer)),
				deploy("waived", value, pulumi.Parent(&keeper), pulumi.RetainOnDelete(false), pulumi.Protect(false)),
				deploy("inherits", "same", pulumi.Parent(&keeper)), deploy("retained", "same", pulumi.RetainOnDelete(true)))
		}
	}
	s.Up(release("1", "before"))
	before := requireVersions(t, s, "configmaps", 4)[:3] // Sorted: before, inherits and retained.
	up := s.Up(release("2", "renamed", pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String("before")}})))
	require.Equal(t, before, requireVersions(t, s, "configmaps", 4)[:3])
	require.Len(t, kube.Get[corev1.ConfigMap](t, s.Namespace, "configmaps", before[0]).OwnerReferences, 1)
	require.Contains(t, up.Text, "deleted "+directory, "the old version's file goes")
	owners, err := filepath.Glob(directory + "/*/*owner-of-*")
	require.NoError(t, err)
	require.Empty(t, owners)

	s.Up(release("last", "renamed"))
	s.Destroy()
	require.Equal(t, before[1:], requireVersions(t, s, "configmaps", 2))
}

func TestWithoutPermissionToLookAVersionStaysUntilADestroy(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.NoImitation())
	kube.Kubectl(t, "-n", s.Namespace, "create", "role", "deployer", "--verb=*", "--resource=configmaps,events")
	kube.Kubectl(t, "-n", s.Namespace, "create", "rolebinding", "deployer", "--role=deployer", "--user=deployer")
	kubeconfig := kube.KubeconfigOf(t, "deployer")
	release := func(level string) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			limited, err := kubernetes.NewProvider(ctx, "limited", &kubernetes.ProviderArgs{Kubeconfig: pulumi.String(kubeconfig)})
			require.NoError(t, err)
			settings := configmaps.New("settings", pulumi.StringMap{"level": pulumi.String(level)}).InNamespace(s.NS())
			return errorOf(settings.Deploy(ctx, pulumi.Provider(limited)))
		}
	}
	s.Up(release("info"))
	require.Contains(t, s.Up(release("debug")).Text, "missing permission to list pods")
	kube.Consistently(t, "both versions stay", time.Second, func() bool { return len(kube.Versions(t, s.Namespace, "configmaps")) == 2 })
	s.Destroy()
	requireNoVersions(t, s)
}
