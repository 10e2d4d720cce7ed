package configmaps_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func deploying(b *configmaps.Builder[string]) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		_, err := b.Deploy(ctx)
		return err
	}
}

func TestTextAndBinaryValues(t *testing.T) {
	stack := deploytest.Run(t, deploying(configmaps.New("app", pulumi.StringMap{
		"plain": pulumi.String("a"), "output": pulumi.Sprintf("b"), "empty": pulumi.String(""), "logo": pulumi.String("\xff"),
	}).InNamespace(pulumi.String("prod"))))
	config := deploytest.Get[corev1.ConfigMap](t, stack, "prod/app")
	assert.Equal(t, map[string]string{"plain": "a", "output": "b", "empty": ""}, config.Data)
	assert.Equal(t, map[string][]byte{"logo": {0xff}}, config.BinaryData)
	assert.Equal(t, "app-00000000", config.Name)
	assert.Equal(t, new(true), config.Immutable)
}

func TestPreviewShowsEveryKnownValue(t *testing.T) {
	stack := deploytest.Run(t, deploying(configmaps.New("app", pulumi.StringMap{
		"plain": pulumi.String("a"), "known": pulumi.Sprintf("b"), "unknown": deploytest.Unknown(),
	})), deploytest.Preview())
	assert.Equal(t, map[string]string{"plain": "a", "known": "b", "unknown": deploytest.Unresolved},
		deploytest.Get[corev1.ConfigMap](t, stack, "app").Data)
}

func TestFromEnvFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	require.NoError(t, os.WriteFile(path, []byte("export LEVEL=debug # for now\r\nDIR=$HOME\r\n"), 0o600))
	stack := deploytest.Run(t, deploying(configmaps.FromEnvFile("app", path)))
	assert.Equal(t, map[string]string{"LEVEL": "debug", "DIR": "$HOME"}, deploytest.Get[corev1.ConfigMap](t, stack, "app").Data)
}

func TestMisuse(t *testing.T) {
	half := pulumi.String(strings.Repeat("hunter2", 100_000))
	app := func(data pulumi.StringMap) *configmaps.Builder[string] { return configmaps.New("app", data) }
	for name, c := range map[string]struct {
		builder *configmaps.Builder[string]
		want    string
	}{
		"nil builder":      {(*configmaps.Builder[string])(nil).InNamespace(nil), `ConfigMap "": New: "" is not a valid name`},
		"zero builder":     {&configmaps.Builder[string]{}, `ConfigMap "": New: "" is not a valid name`},
		"bad key":          {app(pulumi.StringMap{"..": half}), `".." is not a valid key`},
		"nil value":        {app(pulumi.StringMap{"a": nil}), `the value of "a" is nil`},
		"bad namespace":    {app(nil).InNamespace(pulumi.String("a.b")), `"a.b" is not a valid namespace`},
		"missing env file": {configmaps.FromEnvFile("app", filepath.Join(t.TempDir(), "absent")), "FromEnvFile: reading env file"},
		"too big":          {app(pulumi.StringMap{"a": half, "b": half}), "1400000 bytes, over the limit of 1 MiB"},
		"too big an output": {app(pulumi.StringMap{"a": half, "b": half.ToStringOutput(), "c": deploytest.Unknown()}),
			`ConfigMap "app": the values are 1400000 bytes`},
		"binary output": {app(pulumi.StringMap{"a": pulumi.String("hunter2\xff").ToStringOutput()}), `the output for "a" is not UTF-8`},
		"secret value": {
			app(pulumi.StringMap{"a": pulumi.ToSecret("hunter2").(pulumi.StringOutput), "b": deploytest.Unknown()}),
			`ConfigMap "app": key "a": the value is a Pulumi secret`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			stack, err := deploytest.Try(deploying(c.builder), deploytest.Preview())
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "hunter2")
			assert.Empty(t, stack.Resources())
		})
	}
}
