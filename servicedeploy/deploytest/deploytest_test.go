package deploytest_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

// configMaps registers a ConfigMap "app" in each namespace. An empty one is left to the provider.
func configMaps(namespaces ...string) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		for _, namespace := range namespaces {
			metadata := pmetav1.ObjectMetaArgs{Name: pulumi.String("app")}
			if namespace != "" {
				metadata.Namespace = pulumi.String(namespace)
			}
			args := &pcorev1.ConfigMapArgs{Metadata: metadata, Data: pulumi.StringMap{"in": pulumi.String(namespace)}}
			if _, err := pcorev1.NewConfigMap(ctx, "app"+namespace, args); err != nil {
				return err
			}
		}
		return nil
	}
}

// podWith registers a pod that has text and number in fields of several types.
func podWith(text pulumi.StringOutput, number pulumi.IntOutput) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		_, err := pcorev1.NewPod(ctx, "app", &pcorev1.PodArgs{Spec: pcorev1.PodSpecArgs{
			Priority:    number,
			HostNetwork: number.ApplyT(func(int) bool { return true }).(pulumi.BoolOutput),
			Overhead:    pulumi.StringMap{"cpu": text},
			Containers:  pcorev1.ContainerArray{pcorev1.ContainerArgs{Name: pulumi.String("app"), Image: text}},
			Subdomain:   pulumi.String("visible"),
		}})
		return err
	}
}

// fatal records what a check fails its test with.
type fatal struct {
	testing.TB
	message string
}

func (f *fatal) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func failure(t *testing.T, check func(testing.TB)) string {
	recorded, done := &fatal{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		check(recorded)
	}()
	<-done
	return recorded.message
}

func TestGetAndAll(t *testing.T) {
	stack := deploytest.Run(t, configMaps("prod", "", "dev"))
	assert.Equal(t, "prod", deploytest.Get[corev1.ConfigMap](t, stack, "prod/app").Data["in"])
	assert.Empty(t, deploytest.Get[corev1.ConfigMap](t, stack, "/app").Namespace)

	var namespaces []string
	for _, object := range deploytest.All[corev1.ConfigMap](t, stack) {
		namespaces = append(namespaces, object.Namespace)
		object.Data["in"] = "changed"
	}
	assert.Equal(t, []string{"", "dev", "prod"}, namespaces)
	assert.NotContains(t, stack.YAML(), "changed")
	assert.Empty(t, deploytest.All[corev1.Secret](t, stack))
}

func TestCustomResource(t *testing.T) {
	type Widget struct{ Spec struct{ Size, Pin int } }
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		_, err := apiextensions.NewCustomResource(ctx, "w", &apiextensions.CustomResourceArgs{
			ApiVersion: pulumi.String("example.com/v1"), Kind: pulumi.String("Widget"),
			OtherFields: kubernetes.UntypedArgs{"spec": pulumi.Map{"size": pulumi.Int(2_000_000), "pin": pulumi.ToSecret(1234)}},
		})
		return err
	})
	assert.Equal(t, struct{ Size, Pin int }{Size: 2_000_000}, deploytest.Get[Widget](t, stack, "w").Spec)
	assert.Contains(t, stack.YAML(), "pin: '[secret]'\n  size: 2000000\n")
}

func TestYAMLIsTheSameInAnyOrder(t *testing.T) {
	const want = "apiVersion: v1\ndata:\n  in: a\nkind: ConfigMap\nmetadata:\n  name: app\n  namespace: a\n---\n" +
		"apiVersion: v1\ndata:\n  in: b\nkind: ConfigMap\nmetadata:\n  name: app\n  namespace: b\n"
	assert.Equal(t, want, deploytest.Run(t, configMaps("a", "b")).YAML())
	assert.Equal(t, want, deploytest.Run(t, configMaps("b", "a")).YAML())
}

func TestStandInsFitEveryField(t *testing.T) {
	secret := podWith(pulumi.ToSecret("4321").(pulumi.StringOutput), pulumi.ToSecret(4321).(pulumi.IntOutput))
	unknown := podWith(deploytest.Unknown(), deploytest.Unknown().ApplyT(func(string) int { return 4321 }).(pulumi.IntOutput))
	for standIn, stack := range map[string]*deploytest.Stack{
		deploytest.Masked: deploytest.Run(t, secret), deploytest.Unresolved: deploytest.Run(t, unknown, deploytest.Preview()),
	} {
		spec := deploytest.Get[corev1.Pod](t, stack, "app").Spec
		assert.Equal(t, standIn, spec.Containers[0].Image)
		assert.Equal(t, "visible", spec.Subdomain)
		assert.Nil(t, spec.Priority)
		assert.True(t, spec.Overhead.Cpu().IsZero())
		assert.NotRegexp(t, "4321|true", stack.YAML())
	}
	revealed := deploytest.Get[corev1.Pod](t, deploytest.Run(t, secret, deploytest.RevealSecrets()), "app").Spec
	assert.Equal(t, new(int32(4321)), revealed.Priority)
}

func TestPreviewOfSecretsKnownAndUnknown(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		source, err := pcorev1.NewSecret(ctx, "source", &pcorev1.SecretArgs{Data: pulumi.StringMap{"a": deploytest.Unknown()}})
		require.NoError(t, err)
		_, err = pcorev1.NewConfigMap(ctx, "app", &pcorev1.ConfigMapArgs{Data: pulumi.StringMap{
			"unknown": pulumi.ToSecret(source.Data.MapIndex(pulumi.String("a"))).(pulumi.StringOutput),
			"known":   pulumi.ToSecret("hunter2").(pulumi.StringOutput),
		}})
		return err
	}, deploytest.Preview())
	assert.Nil(t, deploytest.Get[corev1.Secret](t, stack, "source").Data)
	assert.Equal(t, map[string]string{"unknown": deploytest.Unresolved, "known": deploytest.Masked},
		deploytest.Get[corev1.ConfigMap](t, stack, "app").Data)
	resources := stack.Resources()
	assert.Equal(t, []string{resources[1].URN}, resources[0].Dependencies)
}

func TestSecretDataReadsAsMasked(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		_, err := pcorev1.NewSecret(ctx, "db", &pcorev1.SecretArgs{Data: pulumi.StringMap{"a": pulumi.String("eA==")}})
		return err
	})
	assert.Equal(t, deploytest.Masked, string(deploytest.Get[corev1.Secret](t, stack, "db").Data["a"]))
}

func TestInStackNamesTheProjectAndTheStack(t *testing.T) {
	program := func(ctx *pulumi.Context) error {
		_, err := pcorev1.NewConfigMap(ctx, ctx.Stack()+"-"+config.New(ctx, "shop").Require("region"), nil)
		return err
	}
	stack := deploytest.Run(t, program, deploytest.Config(map[string]string{"region": "north"}), deploytest.InStack("shop", "prod"))
	assert.Equal(t, "urn:pulumi:prod::shop::kubernetes:core/v1:ConfigMap::prod-north\nConfigMap prod-north-00000000\n", stack.Identities())

	for _, names := range [][2]string{{"", "prod"}, {"shop", ""}, {"shop", "acme/prod"}, {"a::b", "prod"}} {
		_, err := deploytest.Try(program, deploytest.InStack(names[0], names[1]))
		assert.ErrorContains(t, err, "InStack", names)
	}
}

func TestOutputsConfigAndWarnings(t *testing.T) {
	program := func(ctx *pulumi.Context) error {
		object, err := pcorev1.NewConfigMap(ctx, "app", nil)
		require.NoError(t, err)
		ctx.Export("id", object.ID())
		ctx.Export("name", object.Metadata.Name())
		ctx.Export("list", pulumi.ToIntArray([]int{1, 2}))
		ctx.Export("nested", pulumi.Map{"token": config.RequireSecret(ctx, "token")})
		return ctx.Log.Warn(config.Require(ctx, "aws:region"), nil)
	}
	settings := deploytest.Config(map[string]string{"token": "hunter2", "aws:region": "north"})
	stack := deploytest.Run(t, program, settings, nil)
	assert.Equal(t, "app-id", stack.Output(t, "id"))
	assert.Equal(t, "app-00000000", stack.Output(t, "name"))
	assert.Equal(t, "[1,2]", stack.Output(t, "list"))
	assert.Equal(t, deploytest.Masked, stack.Output(t, "nested"))
	assert.Equal(t, []string{"north"}, stack.Warnings())

	preview := deploytest.Run(t, program, settings, deploytest.Preview(), deploytest.RevealSecrets())
	assert.Equal(t, deploytest.Unresolved, preview.Output(t, "id"))
	assert.JSONEq(t, `{"token": "hunter2"}`, preview.Output(t, "nested"))
}

func TestObjectsLandInTheirProvidersNamespace(t *testing.T) {
	program := func(ctx *pulumi.Context) error {
		provider, err := kubernetes.NewProvider(ctx, "cluster", &kubernetes.ProviderArgs{Namespace: pulumi.String("explicit")})
		require.NoError(t, err)
		first, err := pcorev1.NewConfigMap(ctx, "first", nil)
		require.NoError(t, err)
		second, err := pcorev1.NewConfigMap(ctx, "second", nil, pulumi.Provider(provider), pulumi.Parent(first),
			pulumi.DependsOn([]pulumi.Resource{provider}))
		require.NoError(t, err)
		ctx.Export("namespaces", pulumi.Sprintf("%s %s", first.Metadata.Namespace().Elem(), second.Metadata.Namespace().Elem()))
		ctx.Export("urn", second.URN())
		return nil
	}
	stack := deploytest.Run(t, program, deploytest.Preview(), deploytest.Config(map[string]string{"kubernetes:namespace": "configured"}))
	assert.Equal(t, "configured explicit", stack.Output(t, "namespaces"))

	stack = deploytest.Run(t, program)
	assert.Equal(t, "default explicit", stack.Output(t, "namespaces"))
	named := func(name string) deploytest.Resource {
		return stack.Resources()[slices.IndexFunc(stack.Resources(), func(r deploytest.Resource) bool { return r.Name == name })]
	}
	assert.Equal(t, deploytest.Resource{
		URN: stack.Output(t, "urn"), Type: "kubernetes:core/v1:ConfigMap", Name: "second",
		Parent: named("first").URN, Provider: named("cluster").URN + "::cluster-id", Dependencies: []string{named("cluster").URN},
	}, named("second"))
}

type cloud struct{}

func (cloud) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) {
	return resource.PropertyMap{"zone": resource.NewProperty("north")}, nil
}

func (cloud) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	return "answered", resource.NewPropertyMapFromMap(map[string]any{"data": map[string]any{"from": args.Name}}), nil
}

func TestOtherProviders(t *testing.T) {
	program := func(ctx *pulumi.Context) error {
		var zone struct {
			Zone string `pulumi:"zone"`
		}
		if err := ctx.Invoke("cloud:index:getZone", nil, &zone); err != nil {
			return err
		}
		var database pulumi.CustomResourceState
		require.NoError(t, ctx.RegisterResource("cloud:index:Database", "db", nil, &database))
		read, err := pcorev1.GetConfigMap(ctx, "read", pulumi.ID("kube-system/info"), nil)
		require.NoError(t, err)
		ctx.Export("all", pulumi.Sprintf("%s %s %v", zone.Zone, database.ID(), read.Data))
		return nil
	}
	stack := deploytest.Run(t, program, deploytest.OtherProviders(cloud{}))
	assert.Equal(t, "north answered map[from:read]", stack.Output(t, "all"))
	assert.Len(t, stack.Resources(), 1, "a read creates nothing")

	_, err := deploytest.Try(program)
	assert.ErrorContains(t, err, "the program calls cloud:index:getZone; answer it with deploytest.OtherProviders")
}

func TestTryKeepsTheErrorAndWhatCameBeforeIt(t *testing.T) {
	broken := errors.New("broken")
	stack, err := deploytest.Try(func(ctx *pulumi.Context) error { return errors.Join(configMaps("a")(ctx), broken) })
	assert.ErrorIs(t, err, broken)
	assert.EqualError(t, err, "broken")
	assert.Len(t, stack.Resources(), 1)
}

func TestFailureMessages(t *testing.T) {
	type ConfigMap struct{ Data int }
	stack := deploytest.Run(t, configMaps("a", "b"))
	const noKind = "does not name a kind"
	for name, c := range map[string]struct {
		check func(testing.TB)
		want  string
	}{
		"nil program":   {func(t testing.TB) { deploytest.Run(t, nil) }, "the program is nil"},
		"duplicate URN": {func(t testing.TB) { deploytest.Run(t, configMaps("a", "a")) }, "two resources have the URN"},
		"unknown in an update": {
			func(t testing.TB) { deploytest.Run(t, podWith(deploytest.Unknown(), pulumi.Int(1).ToIntOutput())) }, "deploytest.Preview",
		},
		"missing object": {func(t testing.TB) { deploytest.Get[corev1.ConfigMap](t, stack, "ap") },
			`no ConfigMap is named "ap"; the program has ["a/app" "b/app"]`},
		"ambiguous name": {func(t testing.TB) { deploytest.Get[corev1.ConfigMap](t, stack, "app") }, `write "namespace/name"`},
		"nil stack":      {func(t testing.TB) { deploytest.Get[corev1.ConfigMap](t, nil, "app") }, "no ConfigMap is named"},
		"wrong shape": {
			func(t testing.TB) { deploytest.Get[ConfigMap](t, stack, "a/app") }, "does not fit deploytest_test.ConfigMap",
		},
		"pointer type":   {func(t testing.TB) { deploytest.All[*corev1.ConfigMap](t, stack) }, noKind},
		"Pulumi's type":  {func(t testing.TB) { deploytest.All[pcorev1.ConfigMap](t, stack) }, noKind},
		"unstructured":   {func(t testing.TB) { deploytest.All[unstructured.Unstructured](t, stack) }, noKind},
		"missing output": {func(t testing.TB) { stack.Output(t, "url") }, `exports no "url"`},
	} {
		t.Run(name, func(t *testing.T) { assert.Contains(t, failure(t, c.check), c.want) })
	}
}
