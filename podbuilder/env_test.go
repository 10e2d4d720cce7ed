package podbuilder_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	_ "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit" // It seeds the property tests.
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

// expand is the kubelet's expansion of one value.
func expand(value string, lookup func(name string) (string, bool)) string {
	var result strings.Builder
	for i := 0; i < len(value); i++ {
		end := strings.IndexByte(value[i:], ')')
		switch {
		case strings.HasPrefix(value[i:], "$$"):
			result.WriteByte('$')
			i++
		case strings.HasPrefix(value[i:], "$(") && end > 0:
			found, ok := lookup(value[i+2 : i+end])
			if !ok {
				found = value[i : i+end+1]
			}
			result.WriteString(found)
			i += end
		default:
			result.WriteByte(value[i])
		}
	}
	return result.String()
}

// fromSecret is what a variable from a Secret holds. The kubelet never expands it.
const fromSecret = "$(A)$$"

// environment is what the kubelet gives a container: each variable sees only those before it.
func environment(env []corev1.EnvVar, imported map[string]string) map[string]string {
	values := map[string]string{}
	maps.Copy(values, imported)
	for _, variable := range env {
		value := fromSecret
		if variable.ValueFrom == nil {
			value = expand(variable.Value, func(name string) (string, bool) { found, ok := values[name]; return found, ok })
		}
		values[variable.Name] = value
	}
	return values
}

func TestReferencesResolveInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.Permutation([]string{"A", "B", "C", "D", "E"}).Draw(t, "names")
		want := map[string]string{}
		var calls []func(*podbuilder.Container)
		for i, name := range names {
			// Each may refer to those drawn before it, whatever their names are.
			pieces := []string{"x", "$", "$$", "$(?", ")", "$(NONE)"}
			for _, earlier := range names[:i] {
				pieces = append(pieces, "$("+earlier+")", "$("+earlier+")")
			}
			value := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, name), "")
			want[name] = expand(value, func(name string) (string, bool) { found, ok := want[name]; return found, ok })
			inputs := []pulumi.StringInput{text(value), text(value).ToStringOutput()}
			input := inputs[rapid.IntRange(0, 1).Draw(t, "input")]
			switch rapid.IntRange(0, 7).Draw(t, "use") {
			case 0:
				want[name] = fromSecret
				calls = append(calls, func(c *podbuilder.Container) { c.WithSecret(name, secrets.Existing[string](text("db")).Key("url")) })
				continue
			case 1:
				want[name], input = value, podbuilder.Literal(input)
			}
			calls = append(calls, func(c *podbuilder.Container) { c.WithEnv(name, input) })
		}
		env := func() []corev1.EnvVar {
			c := app()
			for _, call := range rapid.Permutation(calls).Draw(t, "order") {
				call(c)
			}
			return rendered(t, podOf(c), deploytest.RevealSecrets()).Spec.Containers[0].Env
		}
		first := env()
		require.Len(t, first, len(names))
		require.Equal(t, want, environment(first, nil))
		require.Equal(t, first, env(), "the order of the calls shows in the spec")
	})
}

func TestInlinedTextDoesNotJoinWhatFollows(t *testing.T) {
	env := rendered(t, podOf(app().WithEnv("A", pulumi.Sprintf("$(B))")).WithEnv("B", pulumi.Sprintf("$(x $$")))).Spec.Containers[0].Env
	assert.Equal(t, "$(x $)", environment(env, nil)["A"])
}

func TestAVariableExtendsItsImportedValue(t *testing.T) {
	c := app().WithSecretEnv(secrets.Existing[string](text("env"))).
		WithEnv("A", pulumi.Sprintf("$(B)/a")).WithEnv("B", pulumi.Sprintf("$(B)/b")).WithEnv("C", text("$(C)/c"))
	assert.Equal(t, map[string]string{"A": "1/b/a", "B": "1/b", "C": "2/c"},
		environment(rendered(t, podOf(c)).Spec.Containers[0].Env, map[string]string{"B": "1", "C": "2"}))
}

func TestAPodOnItsOwnRefusesPulumiSecrets(t *testing.T) {
	unknown := pulumi.ToSecret(deploytest.Unknown()).(pulumi.StringOutput)
	for fix, c := range map[string]*podbuilder.Container{
		`WithSecret("KNOWN", `:           app().WithEnv("KNOWN", secretOutput("hunter2")),
		`WithSecret("LATER", `:           app().WithEnvMap(pulumi.StringMap{"LATER": unknown}),
		`with "$(NAME)" in the argument`: app().WithArgs(pulumi.Sprintf("--key=%s", secretOutput("hunter2"))),
	} {
		stack, err := deploytest.Try(registering(just(podOf(c))), deploytest.Preview(), deploytest.RevealSecrets())
		require.ErrorContains(t, err, fix)
		assert.NotContains(t, err.Error()+stack.YAML(), "hunter2")
	}
}

func TestLastSettingWins(t *testing.T) {
	c := app().
		WithSecret("B", secrets.Existing[string](text("db")).Key("url")).
		WithEnvMap(pulumi.StringMap{"C": text("first"), "B": text(""), "A": text("first")}).
		WithFieldEnv("A", "status.podIP").
		WithEnv("C", pulumi.Sprintf("last")).
		WithEnvMap(nil)
	assert.Equal(t, []corev1.EnvVar{
		{Name: "A", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "status.podIP"}}},
		{Name: "B"},
		{Name: "C", Value: "last"},
	}, rendered(t, podOf(c)).Spec.Containers[0].Env)
}

func TestOutputsInACircleFail(t *testing.T) {
	for name, values := range map[string]pulumi.StringMap{
		"A":    {"A": secretOutput("hunter2$(A)")},
		"A, B": {"A": secretOutput("hunter2$(B)"), "B": pulumi.Sprintf("$(A)")},
		"A, C": {"A": secretOutput("hunter2$(C)"), "C": text("$(A)")},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := deploytest.Try(registering(just(podOf(app().WithEnvMap(values)))))
			require.ErrorContains(t, err, `pod "app": WithEnv: the $(NAME) references among `+name+" form a circle")
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}
