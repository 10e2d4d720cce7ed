package servicedeploy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// everything asks for every kind of child.
func everything(b *builder) {
	hosts := pulumi.ToStringArray([]string{"example.com"})
	b.WithResources(podbuilder.Resources{CPURequest: "1"}).WithAutoscaling(servicedeploy.Autoscaling{MaxReplicas: 2, CPUPercent: 50}).
		WithPDB().
		WithStorage(servicedeploy.Storage{Size: "1Gi", MountPath: "/data", AccessMode: corev1.ReadWriteMany, DeleteWithService: true}).
		WithIdentity(servicedeploy.Identity{Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"},
			Verbs: []string{"get"}}}}).
		WithIngress(servicedeploy.Ingress{Hosts: hosts}).WithHTTPRoute(servicedeploy.HTTPRoute{Gateway: pulumi.String("public")}).
		AllowFromNamespace(pulumi.String("edge"))
}

func TestParentProviderNamespaceAndDependenciesReachEveryChild(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		var parent pulumi.ResourceState
		require.NoError(t, ctx.RegisterComponentResource("test:index:Team", "team", &parent))
		provider, err := kubernetes.NewProvider(ctx, "cluster", nil)
		require.NoError(t, err)
		var jobs []pulumi.Resource
		for _, name := range []string{"by-call", "by-option", "by-input"} {
			job, err := service(name).DeployAsJob(ctx)
			require.NoError(t, err)
			jobs = append(jobs, job)
		}
		var failed *servicedeploy.Job
		return errorOf(service("api").With(everything).WithLabels(pulumi.StringMap{"team": pulumi.String("a")}).
			DependsOn(nil, jobs[0], failed).
			Deploy(ctx, pulumi.Parent(&parent), pulumi.Provider(provider),
				pulumi.DependsOn([]pulumi.Resource{jobs[1]}), pulumi.DependsOn([]pulumi.Resource{failed}),
				pulumi.DependsOnInputs(pulumi.NewResourceArray(jobs[2]))))
	})
	direct := dependencies(stack)
	var children []string
	for _, resource := range stack.Resources() {
		if !strings.HasSuffix(resource.Parent, "test:index:Team$servicedeploy:index:ServiceDeployment::api") ||
			resource.Type == "servicedeploy:index:VolumeData" {
			continue
		}
		assert.Subset(t, direct[short(resource.URN)], []string{"Stash by-call", "Stash by-option", "Stash by-input"}, resource.URN)
		if resource.Type != "pulumi:index:Stash" {
			assert.Contains(t, resource.Provider, "::cluster::", resource.URN)
			children = append(children, short(resource.URN))
		}
	}
	// These are in users' state: a change here replaces their resources.
	assert.ElementsMatch(t, []string{
		"Deployment api", "Service api", "HorizontalPodAutoscaler api-autoscaler", "PodDisruptionBudget api-pdb", "Ingress api",
		"HTTPRoute api",
		"NetworkPolicy api", "ServiceAccount api", "Role api", "RoleBinding api", "PersistentVolumeClaimPatch api-data",
		"ConfigMap api-data-claim-owner",
	}, children)
	assert.Subset(t, direct["Stash api"], children, "the marker comes last")

	labelled := 0
	for document := range strings.SplitSeq(stack.YAML(), "\n---\n") {
		var object metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(document), &object))
		assert.Equal(t, "shop", object.Namespace, object.Kind)
		if object.Labels["app.kubernetes.io/name"] == "api" && object.Labels["team"] == "a" {
			labelled++
		}
	}
	assert.Equal(t, len(children), labelled)
}

func TestPreviewShowsAllButTheUnknown(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"url": deploytest.Unknown()}).InNamespace(shop).Deploy(ctx)
		require.NoError(t, err)
		api, err := servicedeploy.New("api", deploytest.Unknown()).InNamespace(shop).With(everything).
			WithArgs(pulumi.String("serve"), deploytest.Unknown()).
			WithEnv("A", deploytest.Unknown()).WithEnv("B", pulumi.String("known").ToStringOutput()).WithSecret("URL", db.Key("url")).
			Deploy(ctx)
		require.NoError(t, err)
		ctx.Export("url", api.URL)
		return errorOf(service("elsewhere").InNamespace(deploytest.Unknown()).WithSecret("URL", db.Key("url")).DeployAsJob(ctx))
	}, deploytest.Preview())
	assert.Equal(t, "http://api.shop.svc.cluster.local:3000", stack.Output(t, "url"))
	spec := deploytest.Get[appsv1.Deployment](t, stack, "api").Spec
	assert.Equal(t, map[string]string{"app": "api"}, spec.Selector.MatchLabels)
	main := spec.Template.Spec.Containers[0]
	assert.Equal(t, deploytest.Unresolved, main.Image)
	assert.Equal(t, []string{"serve", deploytest.Unresolved}, main.Args)
	assert.Subset(t, env(main), map[string]string{"A": deploytest.Unresolved, "B": "known", "PORT": "3000"})
}

func TestFinalCallTakesASnapshot(t *testing.T) {
	defaults := func(b *builder) { b.WithReplicas(2).WithEnv("A", pulumi.String("default")) }
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		b := service("api").With(defaults, nil).WithHardening().
			WithStorage(servicedeploy.Storage{Size: "1Gi", MountPath: "/d", AccessMode: corev1.ReadWriteMany})
		clone := b.Clone()
		first := errorOf(b.Deploy(ctx))
		second := errorOf(b.WithEnv("A", pulumi.String("changed")).WithReplicas(5).WithLogicalName("second").
			InNamespace(pulumi.String("two")).Deploy(ctx))
		return errors.Join(first, second, errorOf(clone.WithLogicalName("third").InNamespace(pulumi.String("three")).Deploy(ctx)))
	})
	spec := func(namespace string) appsv1.DeploymentSpec {
		return deploytest.Get[appsv1.Deployment](t, stack, namespace+"/api").Spec
	}
	assert.Equal(t, "default", env(spec("shop").Template.Spec.Containers[0])["A"])
	assert.Equal(t, "changed", env(spec("two").Template.Spec.Containers[0])["A"])
	assert.EqualValues(t, 5, *spec("two").Replicas)
	assert.Equal(t, spec("shop"), spec("three"))
}

func TestSecretsStayOutOfLabelsAndAnnotations(t *testing.T) {
	secret := pulumi.ToSecret(pulumi.String("hunter2")).(pulumi.StringOutput)
	values := pulumi.StringMap{"key": secret}
	for call, program := range map[string]pulumi.RunFunc{
		"WithLabels":             deploying(service("api").WithLabels(values)),
		"WithAnnotations":        deploying(service("api").WithAnnotations(values)),
		"WithPodAnnotations":     deploying(service("api").WithPodAnnotations(values)),
		"WithServiceAnnotations": deploying(service("api").WithServiceAnnotations(values)),
		"WithIdentity":           deploying(service("api").WithIdentity(servicedeploy.Identity{Annotations: values})),
		"WithRerunTrigger":       asJob(service("api").WithRerunTrigger(secret)),
	} {
		stack, err := deploytest.Try(program, deploytest.RevealSecrets())
		require.ErrorContains(t, err, call)
		assert.NotContains(t, err.Error()+stack.YAML(), "hunter2")
	}
}

func TestPrintingABuilderShowsNoSecret(t *testing.T) {
	secret := pulumi.ToSecret(pulumi.String("hunter2")).(pulumi.StringOutput)
	require.True(t, pulumi.IsSecret(secret)) // It has resolved by now.
	b := service("api").WithEnv("A", secret).WithRolloutOptions(rollout.Options{Mask: []string{"hunter2"}})
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		for _, value := range []any{b, *b, servicedeploy.NewGroup("all", b)} {
			assert.NotContains(t, fmt.Sprintf(verb, value), "hunter2", verb)
		}
	}
}

func TestTheFinalCallDoesNotWaitForDependencies(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		later, resolve := pulumi.DeferredOutput[[]pulumi.Resource](ctx.Context())
		_, err := service("api").Deploy(ctx, pulumi.DependsOnInputs(pulumi.ResourceArrayOutput{OutputState: later.OutputState}))
		require.NoError(t, err)
		migrate, err := service("migrate").DeployAsJob(ctx)
		require.NoError(t, err)
		resolve(pulumi.NewResourceArray(migrate).ToResourceArrayOutput())
		return nil
	})
	assert.True(t, stack.WaitsFor(t, "api", "migrate"))
}

func TestACloneIsNotBoundByTheOriginalsURL(t *testing.T) {
	api := service("api")
	api.URL()
	deploytest.Run(t, asJob(api.Clone()))
	_, err := deploytest.Try(asJob(api))
	require.ErrorContains(t, err, "a Job or CronJob has no address")
	_, err = deploytest.Try(asMonopod(api.WithPort(4000)))
	require.ErrorContains(t, err, "it gave out", "a group checks its members' addresses")
}

func TestClonesShareNoLaterCall(t *testing.T) {
	extend := func(b *builder, name string) *builder {
		return b.AllowFrom(name).OnSameNodeAs(name).WithStorage(servicedeploy.Storage{Name: name, Size: "1Gi", MountPath: "/" + name}).
			WithStorage(servicedeploy.Storage{Size: "1Gi", MountPath: "/data/" + name}).
			WithIngress(servicedeploy.Ingress{Name: name, Hosts: pulumi.ToStringArray([]string{name + ".example.com"})})
	}
	// Three calls leave room in each slice for a fourth.
	base := extend(extend(extend(service("api"), "a"), "b"), "c")
	first := extend(base.Clone(), "first")
	before := deploytest.Run(t, deploying(first)).YAML()
	extend(base.Clone(), "second")
	extend(base, "third")
	assert.Equal(t, before, deploytest.Run(t, deploying(first)).YAML())
}
