package podbuilder_test

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func deploySecret(t *testing.T, ctx *pulumi.Context, namespace pulumi.StringInput, data pulumi.StringMap) *secrets.Secret[string] {
	builder := secrets.New("db", data)
	if namespace != nil {
		builder.InNamespace(namespace)
	}
	secret, err := builder.Deploy(ctx)
	require.NoError(t, err)
	return secret
}

func deployConfig(t *testing.T, ctx *pulumi.Context, data pulumi.StringMap) *configmaps.ConfigMap[string] {
	config, err := configmaps.New("app", data).Deploy(ctx)
	require.NoError(t, err)
	return config
}

func TestPodsFollowTheGeneratedNames(t *testing.T) {
	stack := deploytest.Run(t, registering(func(ctx *pulumi.Context) *pod {
		db := deploySecret(t, ctx, nil, pulumi.StringMap{"url": text("x")})
		config := deployConfig(t, ctx, pulumi.StringMap{"level": text("x")})
		return podOf(app().
			WithSecret("A", db.Key("url")).WithSecretEnv(db).WithSecretFiles("/secret", db).
			WithConfig("B", config.Key("level")).WithConfigEnv(config).WithConfigFiles("/config", config)).
			WithSidecar(container("proxy").WithSecretFile("/etc/url", db.Key("url")).WithConfigFile("/etc/level", config.Key("level")))
	}))
	spec := deploytest.Get[corev1.PodTemplate](t, stack, "pod").Template.Spec
	db, config := corev1.LocalObjectReference{Name: "db-00000000"}, corev1.LocalObjectReference{Name: "app-00000000"}
	main := spec.Containers[0]
	assert.Equal(t, &corev1.SecretKeySelector{LocalObjectReference: db, Key: "url"}, main.Env[0].ValueFrom.SecretKeyRef)
	assert.Equal(t, &corev1.ConfigMapKeySelector{LocalObjectReference: config, Key: "level"}, main.Env[1].ValueFrom.ConfigMapKeyRef)
	assert.Equal(t, []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: db}}, {ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: config}},
	}, main.EnvFrom)
	assert.Equal(t, []corev1.Volume{
		{Name: "secret-db", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: db.Name}}},
		{Name: "configmap-app", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: config}}},
	}, spec.Volumes)
	assert.Equal(t, corev1.VolumeMount{Name: "secret-db", MountPath: "/secret", ReadOnly: true}, main.VolumeMounts[0])
	assert.Equal(t, corev1.VolumeMount{Name: "secret-db", MountPath: "/etc/url", SubPath: "url", ReadOnly: true},
		spec.Containers[1].VolumeMounts[0])

	resources := stack.Resources()
	assert.Equal(t, []string{resources[0].URN, resources[2].URN}, resources[1].Dependencies)
}

// Unless the volume lists a key, a missing one is mounted as an empty directory and the pod starts.
func TestFilesOfExistingObjectsAreListed(t *testing.T) {
	db, config := secrets.Existing[string](text("db")), configmaps.Existing[string](pulumi.Sprintf("app"))
	spec := rendered(t, podOf(app().
		WithSecretFile("/a", db.Key("a")).WithSecretFile("/again", db.Key("a")).WithSecretFile("/b", db.Key("b")).
		WithSecretFiles("/all", db).WithConfigFile("/c", config.Key("c")))).Spec
	require.Len(t, spec.Volumes, 3)
	assert.Equal(t, []corev1.KeyToPath{{Key: "a", Path: "a"}, {Key: "b", Path: "b"}}, spec.Volumes[0].Secret.Items)
	assert.Equal(t, &corev1.SecretVolumeSource{SecretName: "db"}, spec.Volumes[1].Secret)
	assert.Equal(t, spec.Volumes[1].Name, spec.Containers[0].VolumeMounts[3].Name)
	assert.Equal(t, []corev1.KeyToPath{{Key: "c", Path: "c"}}, spec.Volumes[2].ConfigMap.Items)
}

func TestAFileReplacesAFile(t *testing.T) {
	config := configmaps.Existing[string](text("app"))
	mounts := rendered(t, podOf(app().WithConfigFile("/c", config.Key("default")).WithConfigFile("/c", config.Key("own")))).
		Spec.Containers[0].VolumeMounts
	require.Len(t, mounts, 1)
	assert.Equal(t, "own", mounts[0].SubPath)
}

func TestNamespacesMustMatchOnceKnown(t *testing.T) {
	const mismatch = `Secret "db" is in namespace "a", but the pod is in "b"`
	for name, c := range map[string]struct {
		secret, pod pulumi.StringInput
		want        string
	}{
		"the same":             {text("a"), pulumi.Sprintf("a"), ""},
		"unknown":              {deploytest.Unknown(), text("b"), ""},
		"plain":                {text("a"), text("b"), mismatch},
		"an output for one":    {pulumi.Sprintf("a"), text("b"), mismatch},
		"an output for both":   {pulumi.Sprintf("a"), pulumi.Sprintf("b"), mismatch},
		"left to the provider": {nil, text("b"), `is in namespace "default"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := deploytest.Try(registering(func(ctx *pulumi.Context) *pod {
				return podOf(app().WithSecretEnv(deploySecret(t, ctx, c.secret, nil))).InNamespace(c.pod)
			}), deploytest.Preview())
			if c.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.want)
			}
		})
	}
}

func TestMisuseOfDeployedSources(t *testing.T) {
	data := pulumi.StringMap{"binary": text("hunter2\xff"), "nul": text("hunter2\x00"), "big": text(strings.Repeat("hunter2", 20_000))}
	type (
		secret = *secrets.Secret[string]
		config = *configmaps.ConfigMap[string]
	)
	for name, c := range map[string]struct {
		describe func(secret, config) *pod
		want     string
	}{
		"missing key": {func(_ secret, c config) *pod {
			return podOf(app().WithConfigFile("/a", c.Key("a")))
		}, "its keys: [big, binary, nul]"},
		"binary variable": {func(_ secret, c config) *pod {
			return podOf(app().WithConfig("A", c.Key("binary")))
		}, `key "binary" of ConfigMap "app" is binary`},
		"NUL in a variable": {func(s secret, _ config) *pod {
			return podOf(app().WithSecret("A", s.Key("nul")))
		}, `key "nul" of Secret "db" is binary`},
		"huge variable": {func(s secret, _ config) *pod {
			return podOf(app().WithSecretEnv(s))
		}, `key "big" of Secret "db" is binary or over 128 KiB`},
		"opaque pull secret": {func(s secret, _ config) *pod { return podOf(app()).WithImagePullSecret(s) }, "is not a registry login"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := deploytest.Try(registering(func(ctx *pulumi.Context) *pod {
				return c.describe(deploySecret(t, ctx, nil, data), deployConfig(t, ctx, data))
			}))
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}
