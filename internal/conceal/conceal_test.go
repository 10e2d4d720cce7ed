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

func hasPassword(text string) bool { return strings.Contains(text, "hunter") }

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
		spec := corev1.PodSpec{InitContainers: []corev1.Container{*before.DeepCopy()}}
		data := Pod(&spec, "inline", hasPassword)

		wantEnv, wantWords := started(before, nil)
		env, words := started(spec.InitContainers[0], data)
		require.Equal(t, wantEnv, env)
		require.Equal(t, wantWords, words)
		if !imports { // There, $(hunter) could be a variable.
			require.NotContains(t, spec.String(), "hunter")
		}
	})
}

func TestOnlySecretTextMoves(t *testing.T) {
	plain := corev1.Container{Name: "proxy", Args: []string{"$$"}, Env: []corev1.EnvVar{{Name: "A", Value: "a"}}}
	spec := corev1.PodSpec{Containers: []corev1.Container{
		*plain.DeepCopy(), {Name: "app", Args: []string{"--key=hunter"}, Env: []corev1.EnvVar{{Name: "A", Value: "hunter$$"}}},
	}}
	assert.Equal(t, map[string]string{"app.A": "hunter$", "app.SERVICEDEPLOY_SECRET_1": "--key=hunter"}, Pod(&spec, "inline", hasPassword))
	assert.Equal(t, plain, spec.Containers[0])
	assert.Equal(t, "inline", spec.Containers[1].Env[0].ValueFrom.SecretKeyRef.Name)
}
