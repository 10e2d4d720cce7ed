//go:build e2e

package service_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestFailedReleaseStaysFailedAndHoldsDependents(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	release := func(version string, changes ...func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			api, err := web(s, "api", version).With(changes...).Deploy(ctx)
			if err != nil {
				return err
			}
			record := func(name string, value pulumi.StringInput, opts ...pulumi.ResourceOption) error {
				metadata := inNamespace(s)
				metadata.Name = pulumi.String(name)
				metadata.Labels = pulumi.StringMap{"version": value}
				return errorOf(pcorev1.NewConfigMap(ctx, name, &pcorev1.ConfigMapArgs{Metadata: metadata}, opts...))
			}
			return errors.Join(
				errorOf(web(s, "front", version).DependsOn(api).Deploy(ctx)),
				record("by-option", pulumi.String(version), pulumi.DependsOn([]pulumi.Resource{api})),
				record("by-output", api.Ready.ApplyT(func(bool) string { return version }).(pulumi.StringOutput)),
			)
		}
	}
	requireVersion := func(version string) {
		t.Helper()
		requireAnswer(t, s, "api", "/", version)
		requireAnswer(t, s, "front", "/", version)
		require.Contains(t, deployment(t, s, "front").Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: "MESSAGE", Value: version})
		for _, name := range []string{"by-option", "by-output"} {
			require.Equal(t, version, kube.Get[corev1.ConfigMap](t, s.Namespace, "configmaps", name).Labels["version"], name)
		}
	}
	s.Up(release("v1"))

	for _, opts := range [][]optup.Option{nil, nil, {optup.ContinueOnError()}, {optup.Refresh()}} {
		failed := s.Fail(release("v2", crash), opts...)
		for _, want := range []string{"CrashLoopBackOff", "exit code 3", "cannot reach the database", "kubectl -n " + s.Namespace + " logs"} {
			require.Contains(t, failed.Text, want)
		}
		requireVersion("v1")
	}

	reverted := s.Up(release("v1"))
	require.Contains(t, reverted.Changes, "update Stash api", "a revert is waited for")
	require.EqualValues(t, 1, deployment(t, s, "api").Status.Replicas)

	s.Fail(release("v2", crash), optup.ContinueOnError())
	requireVersion("v1")
	// Rolling back by hand must not make the broken program pass.
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "undo", "deployment/api")
	require.Contains(t, s.Fail(release("v2", crash)).Text, "Superseded")

	s.Up(release("v3"))
	requireVersion("v3")
	s.RequireSettled()
}

func TestEachFailureIsExplained(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// Searching for what they share also finds one that was masked only in part.
	password, token := s.Secret("s3cr3t-")+"from-a-Secret", "s3cr3t-given-inline"
	failed := s.Fail(func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"password": pulumi.String(password)}).InNamespace(s.NS()).Deploy(ctx)
		if err != nil {
			return err
		}
		service := func(name string) *builder { return servicedeploy.New(name, image).InNamespace(s.NS()) }
		return deploying(
			servicedeploy.New("no-image", missingImage).InNamespace(s.NS()),
			web(s, "hungry", "").WithCommand("/bin/app", "oom").WithResources(podbuilder.Resources{MemoryLimit: "32Mi"}),
			service("unprobed").WithCommand("/bin/app", "exit", "4", "1s"),
			service("leaky").WithCommand("/bin/app", "exit", "5", "0", "login $(PASSWORD) and $(TOKEN) refused").WithLogStreaming().
				WithSecret("PASSWORD", db.Key("password")).WithEnv("TOKEN", pulumi.ToSecret(pulumi.String(token)).(pulumi.StringOutput)),
			web(s, "unplaced", "").WithNodeSelector(map[string]string{"gpu": "yes"}).WithTimeout(10*time.Second),
			web(s, "unwatched", "").With(crash).WithWait(servicedeploy.WaitNever),
			web(s, "old-way", "").With(crash).WithWait(servicedeploy.WaitByProvider).WithTimeout(5*time.Second),
		)(ctx)
	}, optup.ContinueOnError())
	for _, want := range []string{
		"/no-image: ImageNotFound", "/hungry: OOMKilled", "/unprobed: CrashLoopBackOff", "login [secret] and [secret] refused",
		"/unplaced: Timeout", "Unschedulable", "'old-way' timed out waiting to be Ready",
	} {
		require.Contains(t, failed.Text, want)
	}
	require.NotContains(t, failed.Text, "/unwatched: CrashLoopBackOff")
}

func TestLogStreamingShowsAHealthyRelease(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// With no probe, the wait lasts for five seconds after the line is written.
	service := func(name string) *builder { return servicedeploy.New(name, image).InNamespace(s.NS()).AsWorker() }
	up := s.Up(deploying(service("loud").WithLogStreaming(), service("quiet")))
	require.Regexp(t, `\[loud-\S+/loud\] listening on port 3000`, up.Text)
	require.NotContains(t, up.Text, "/quiet] ")
}

func TestOnlyAChangeMakesRequests(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	proxy := s.NewProxy()
	release := func(changes ...func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			provider, err := kubernetes.NewProvider(ctx, "explicit", &kubernetes.ProviderArgs{
				Kubeconfig: pulumi.ToSecret(pulumi.String(proxy.Kubeconfig)).(pulumi.StringOutput),
				Context:    pulumi.String("proxy"), Namespace: pulumi.String(s.Namespace),
			})
			if err != nil {
				return err
			}
			api, err := servicedeploy.New("api", image).WithHealthCheck("/healthz").WithDrainDelay(0).WithResources(tiny).
				WithAutoscaling(servicedeploy.Autoscaling{MaxReplicas: 2, CPUPercent: 50}).With(changes...).Deploy(ctx, pulumi.Provider(provider))
			if err != nil {
				return err
			}
			ctx.Export("url", api.URL)
			return errorOf(servicedeploy.New("job", image).WithCommand("true").DeployAsJob(ctx, pulumi.Providers(provider)))
		}
	}
	quiet := func(runs int, what string) {
		t.Helper()
		require.LessOrEqual(t, proxy.Take().Total, runs, what)
	}
	// Every run of the program looks for rollbacks by hand, once in each namespace.
	s.Preview(release())
	quiet(1, "the preview of a new stack")
	s.Up(release())
	require.Equal(t, "http://api."+s.Namespace+".svc.cluster.local:3000", s.Outputs()["url"].Value)
	require.Positive(t, proxy.Take().PeakWatches, "the gate uses the explicit provider's cluster")
	require.Empty(t, s.Up(release()).Changes)
	require.Empty(t, s.Preview(release()).Changes)
	quiet(3, "an unchanged update with its preview, and another preview")

	require.Contains(t, s.Fail(release(crash)).Text, "CrashLoopBackOff")
	proxy.Take()
	s.Preview(release(crash))
	s.Refresh(optrefresh.RunProgram(true))
	s.Destroy(optdestroy.RunProgram(true))
	quiet(5, "a preview of a failed release, and its refresh and destroy with their previews")
}

func TestDefaultProviderConfigChoosesTheCluster(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	proxy := s.NewProxy()
	s.Configure("kubernetes:kubeconfig", proxy.Kubeconfig)
	s.Configure("kubernetes:context", "proxy")
	s.Up(deploying(web(s, "a", ""), web(s, "b", ""), web(s, "c", ""), web(s, "d", "")))
	watches := proxy.Take().PeakWatches
	require.Positive(t, watches)
	require.Less(t, watches, 2*5, "the services of one namespace share five watches")
}

func TestProviderWaitsWhereTheClusterIsNotKnown(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// Only the CLI and the provider have the kubeconfig with this context.
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, []byte(s.NewProxy().Kubeconfig), 0o600))
	s.Auto.Workspace().SetEnvVar("KUBECONFIG", kubeconfig)
	s.Configure("kubernetes:context", "proxy")

	require.Contains(t, s.Up(deploying(web(s, "api", "v1"))).Text, "The provider waited for this rollout")
	requireReplicas(t, s, "api", 1)
	failed := s.Fail(deploying(web(s, "api", "v2").With(crash).WithTimeout(5 * time.Second)))
	require.Contains(t, failed.Text, "timed out waiting to be Ready")
}

func TestRenderingYAMLNeverWaits(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	directory := t.TempDir()
	// Nothing is in the cluster, so a gate that asked would fail.
	s.Up(func(ctx *pulumi.Context) error {
		provider, err := kubernetes.NewProvider(ctx, "render", &kubernetes.ProviderArgs{
			Kubeconfig: pulumi.String(""), RenderYamlToDirectory: pulumi.String(directory),
		})
		if err != nil {
			return err
		}
		return errors.Join(
			errorOf(web(s, "api", "").With(crash).Deploy(ctx, pulumi.Provider(provider))),
			errorOf(web(s, "job", "").With(crash).DeployAsJob(ctx, pulumi.Provider(provider))),
		)
	})
	require.FileExists(t, directory+"/1-manifest/apps_v1-deployment-"+s.Namespace+"-api.yaml")
	require.False(t, kube.Exists(t, s.Namespace, "deployments", "api"))
}

func TestContinueOnErrorDeletesNothingAfterAFailure(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	release := func(version string, migration func(*builder)) pulumi.RunFunc {
		key := s.Secret("s3cret-of-" + version)
		return func(ctx *pulumi.Context) error {
			secret, err := secrets.New("own", pulumi.StringMap{"key": pulumi.String(key)}).InNamespace(s.NS()).Deploy(ctx)
			migrate, jobErr := web(s, "migrate", "").WithCommand("true").With(migration).DeployAsJob(ctx)
			return errors.Join(err, jobErr, deploying(
				web(s, "held", version).WithSecret("KEY", secret.Key("key")).DependsOn(migrate),
				web(s, "free", version).WithEnv("START_DELAY", pulumi.String("3s")),
			)(ctx))
		}
	}
	s.Up(release("v1", nil))
	inUse := kube.List[corev1.Secret](t, s.Namespace, "secrets")[0].Name

	require.Contains(t, s.Fail(release("v2", crash), optup.ContinueOnError()).Text, "cannot reach the database")
	require.True(t, kube.Exists(t, s.Namespace, "secrets", inUse), "the service that was held back lost its Secret")
	require.Equal(t, "v1", answer(t, s, "held", "/"))
	requireAnswer(t, s, "free", "/", "v2")
}

func TestTargetingOnlyTheWorkloadStillWaits(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	target := optup.Target([]string{"urn:pulumi:test::e2e::servicedeploy:index:ServiceDeployment$kubernetes:apps/v1:Deployment::api"})
	s.Up(deploying(web(s, "api", "v1")))
	require.Contains(t, s.Fail(deploying(web(s, "api", "v2").With(crash)), target).Text, "CrashLoopBackOff")
	s.Up(deploying(web(s, "api", "v3")), target)
	require.EqualValues(t, 1, deployment(t, s, "api").Status.Replicas)
	requireAnswer(t, s, "api", "/", "v3")
}
