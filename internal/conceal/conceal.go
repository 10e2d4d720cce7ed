// Package conceal moves secret text out of a pod's spec, which many may read, and into the data of a Secret.
// The containers see the same variables and arguments as before.
package conceal

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// helperPrefix starts the name of a variable that holds a secret argument, or a part of a secret value.
const helperPrefix = "SERVICEDEPLOY_SECRET_"

var (
	// Expansion matches what the kubelet acts on, from left to right: an escaped dollar or a reference.
	Expansion = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	// serviceLink matches the variables that Kubernetes sets for a Service.
	serviceLink = regexp.MustCompile(`^[A-Z0-9_]+_(SERVICE_HOST|PORT(_[A-Z0-9_]+)?)$`)
)

// Reveal says whether a text of the spec stands for a secret, and if so returns that.
type Reveal func(text string) (value string, secret bool)

// Container makes c read each secret variable, argument and command word from the Secret of that name, and returns
// the data that the Secret must hold for it. With no secret text, c stays as it is and the data is empty.
func Container(c *corev1.Container, secretName string, reveal Reveal) (map[string]string, error) {
	r := &rewrite{Container: c, secretName: secretName, data: map[string]string{}}
	// Env is built anew, so that it holds just what the next value can refer to.
	variables := r.Env
	r.Env = nil
	for _, variable := range variables {
		if value, secret := reveal(variable.Value); secret {
			if probeExpands(c, variable.Name) {
				return nil, fmt.Errorf("a probe's command has $(%[1]s), which Kubernetes does not expand for a variable from a Secret; "+
					`let a shell do it, as in podbuilder.Exec("sh", "-c", "check $%[1]s")`, variable.Name)
			}
			texts, references := r.split(value)
			if len(references) == 0 && len(validation.IsConfigMapKey(r.key(variable.Name))) == 0 {
				variable = r.fromSecret(variable.Name, texts[0])
			} else {
				variable.Value = r.join(texts, references)
			}
		}
		r.Env = append(r.Env, variable)
	}
	for _, words := range [][]string{r.Command, r.Args} {
		for i, word := range words {
			if value, secret := reveal(word); secret {
				words[i] = r.join(r.split(value))
			}
		}
	}
	return r.data, nil
}

func probeExpands(c *corev1.Container, variable string) bool {
	return slices.ContainsFunc([]*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe}, func(probe *corev1.Probe) bool {
		return probe != nil && probe.Exec != nil &&
			slices.Contains(Expansion.FindAllString(strings.Join(probe.Exec.Command, " "), -1), "$("+variable+")")
	})
}

// rewrite is the work on one container.
type rewrite struct {
	*corev1.Container
	secretName string
	data       map[string]string
	helpers    int
}

// split cuts value at its references, which must stay in the spec because the kubelet expands nothing that
// comes from a Secret. There is one more text than references, and each is unescaped.
func (r *rewrite) split(value string) (texts, references []string) {
	text, done := "", 0
	for _, at := range Expansion.FindAllStringIndex(value, -1) {
		text, done = text+value[done:at[0]], at[1]
		switch match := value[at[0]:at[1]]; {
		case match == "$$":
			text += "$"
		case r.mayBeSet(match[len("$(") : len(match)-len(")")]):
			texts, references, text = append(texts, text), append(references, match), ""
		default:
			text += match // It only looks like a reference, and may be part of a password.
		}
	}
	return append(texts, text+value[done:]), references
}

func (r *rewrite) mayBeSet(name string) bool {
	return slices.ContainsFunc(r.Env, func(variable corev1.EnvVar) bool { return variable.Name == name }) ||
		serviceLink.MatchString(name) || len(r.EnvFrom) > 0 && len(validation.IsConfigMapKey(name)) == 0
}

// join undoes split, with a helper variable in place of each text.
func (r *rewrite) join(texts, references []string) string {
	var joined strings.Builder
	for i, text := range texts {
		if text != "" {
			r.helpers++
			name := fmt.Sprint(helperPrefix, r.helpers)
			r.Env = append(r.Env, r.fromSecret(name, text))
			joined.WriteString("$(" + name + ")")
		}
		if i < len(references) {
			joined.WriteString(references[i])
		}
	}
	return joined.String()
}

func (r *rewrite) key(variable string) string { return r.Name + "." + variable }

func (r *rewrite) fromSecret(name, text string) corev1.EnvVar {
	r.data[r.key(name)] = text
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: r.secretName}, Key: r.key(name),
	}}}
}
