package conceal

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

// started returns the variables and words that the kubelet would give the container.
func started(c corev1.Container, data map[string]string) (env map[string]string, words []string) {
	env = map[string]string{"DB_SERVICE_HOST": "10.0.0.1"}
	if len(c.EnvFrom) > 0 {
		env["imported"] = "whole"
	}
	expand := func(text string) string {
		return Expansion.ReplaceAllStringFunc(text, func(match string) string {
			if match == "$$" {
				return "$"
			} else if value, set := env[match[2:len(match)-1]]; set {
				return value
			}
			return match
		})
	}
	for _, variable := range c.Env {
		if env[variable.Name] = expand(variable.Value); variable.ValueFrom != nil {
			env[variable.Name] = data[variable.ValueFrom.SecretKeyRef.Key]
		}
	}
	for _, word := range append(c.Command, c.Args...) {
		words = append(words, expand(word))
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return strings.HasPrefix(name, helperPrefix) })
	return env, words
}

func hasPassword(text string) (string, bool) { return text, strings.Contains(text, "hunter") }

func TestAContainerSeesWhatItSawBefore(t *testing.T) {
	pieces := []string{"hunter", "$", "$$", "(", ")", "$(A)", "$(B)", "$(unset)", "$(imported)", "$(DB_SERVICE_HOST)", "$(hunter 2)"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		before := corev1.Container{Name: "app", Command: []string{text.Draw(t, "command")}, Args: []string{text.Draw(t, "argument")}}
		for _, name := range []string{"A", "B", "no key"} {
			before.Env = append(before.Env, corev1.EnvVar{Name: name, Value: text.Draw(t, name)})
		}
		imports := rapid.Bool().Draw(t, "imports")
		if imports {
			before.EnvFrom = []corev1.EnvFromSource{{}}
		}
		after := before.DeepCopy()
		data, err := Container(after, "inline", hasPassword)
		require.NoError(t, err)

		wantEnv, wantWords := started(before, nil)
		env, words := started(*after, data)
		require.Equal(t, wantEnv, env)
		require.Equal(t, wantWords, words)
		if !imports { // There, $(hunter) could be a variable.
			require.NotContains(t, after.String(), "hunter")
		}
	})
}

func TestOnlySecretTextMoves(t *testing.T) {
	plain := corev1.EnvVar{Name: "A", Value: "a$$"}
	c := corev1.Container{Name: "app", Args: []string{"$$", "--key=hunter"}, Env: []corev1.EnvVar{plain, {Name: "B", Value: "hunter$$"}}}
	data, err := Container(&c, "inline", hasPassword)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"app.B": "hunter$", "app.SERVICEDEPLOY_SECRET_1": "--key=hunter"}, data)
	assert.Equal(t, []string{"$$", "$(SERVICEDEPLOY_SECRET_1)"}, c.Args)
	assert.Equal(t, plain, c.Env[0])
	assert.Equal(t, "inline", c.Env[1].ValueFrom.SecretKeyRef.Name)
}

func TestAProbeCannotExpandWhatMoves(t *testing.T) {
	probed := func(command ...string) error {
		probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: command}}}
		c := corev1.Container{Env: []corev1.EnvVar{{Name: "PW", Value: "hunter"}}, ReadinessProbe: probe}
		_, err := Container(&c, "inline", hasPassword)
		return err
	}
	require.ErrorContains(t, probed("ping", "-a", "$(PW)"), "let a shell do it")
	require.NoError(t, probed("sh", "-c", "ping -a $PW $$(PW)"))
}
