package pod

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/conceal"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/order"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// SetEnv sets a variable to text or an output.
func (c *Container) SetEnv(call, name string, value pulumi.StringInput) {
	call = callFor(call, name)
	if text, ok := c.Outputs.Text(&c.Problems, call, value); ok {
		c.SetVariable(name, Variable{Text: text, Call: call})
	}
}

// SetEnvKey sets a variable to a key of a Secret or ConfigMap.
func (c *Container) SetEnvKey(call, name string, key configref.Key) {
	call = callFor(call, name)
	if key.Usable(&c.Problems, call) && key.Object.UsableAsEnv(&c.Problems, call, key.Name) {
		c.SetVariable(name, Variable{Key: &key, Call: call})
	}
}

// SetEnvField sets a variable to a field of the pod.
func (c *Container) SetEnvField(name, field string) {
	call := callFor("WithFieldEnv", name)
	if checkFieldPath(&c.Problems, call, field) {
		c.SetVariable(name, Variable{Field: field, Call: call})
	}
}

// Imports reports whether name is known to come from a whole Secret or ConfigMap.
func (c *Container) Imports(name string) bool {
	return slices.ContainsFunc(c.EnvFrom, func(o *configref.Object) bool { return slices.Contains(o.Keys, name) })
}

// SetVariable sets a variable to a value that is known to be usable.
func (c *Container) SetVariable(name string, variable Variable) {
	if c.Env == nil {
		c.Env = map[string]Variable{}
	}
	c.Env[name] = variable
}

func callFor(call, name string) string { return fmt.Sprintf("%s(%q)", call, name) }

func referenceName(match string) (string, bool) {
	name, ok := strings.CutPrefix(match, "$(")
	return strings.TrimSuffix(name, ")"), ok
}

// orderEnv sorts the variables so that each follows those it refers to, because the kubelet
// resolves only earlier ones. An output may refer to anything, so outputs come as late as they
// can. Ties go by name.
func orderEnv(c *Container, problems *problem.List) []string {
	var plain, unresolved []string
	waitsFor := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		text := c.Env[name].Text
		if outputs.Known(text) {
			plain = append(plain, name)
		} else {
			unresolved = append(unresolved, name)
		}
		for _, match := range conceal.Expansion.FindAllString(text, -1) {
			// A variable may extend its own value from a whole Secret or ConfigMap.
			if other, ok := referenceName(match); ok && (other != name || len(c.EnvFrom) == 0) {
				waitsFor[name] = append(waitsFor[name], other)
			}
		}
	}
	sorted, circular := order.ByNeeds(append(plain, unresolved...), func(name string) (string, []string) { return name, waitsFor[name] })
	if circular != nil {
		problems.Add("WithEnv", circle(circular))
	}
	return append(sorted, circular...)
}

func circle(names []string) error {
	return fmt.Errorf("the $(NAME) references among %s form a circle and never resolve "+
		"(the image's own variables cannot be referred to); break it, or wrap the value in podbuilder.Literal",
		strings.Join(names, ", "))
}

// inliner resolves the references that orderEnv could not see. The order is fixed before outputs
// resolve, so an output can turn out to refer to a variable that follows it. Inlining that one
// gives the result that the kubelet would have given in a better order.
type inliner struct {
	subject string
	// container is a snapshot, because outputs resolve while the builder goes on changing.
	container Container
	later     []string
}

// text returns the value of the last variable in path, a chain of references that is kept to find circles.
func (in inliner) text(path ...string) pulumi.StringOutput {
	own := path[len(path)-1]
	text := in.container.Outputs.Input(in.container.Env[own].Text).ToStringOutput()
	return text.ApplyT(func(value string) (pulumi.StringOutput, error) {
		var parts pulumi.StringArray
		done := 0
		for _, at := range conceal.Expansion.FindAllStringIndex(value, -1) {
			switch name, ok := referenceName(value[at[0]:at[1]]); {
			case !ok || name == own && len(in.container.EnvFrom) > 0:
			case slices.Contains(path, name):
				return text, fmt.Errorf("%s: WithEnv: %w", in.subject, circle(path[slices.Index(path, name):]))
			case slices.Contains(in.later, name):
				inlined := in.text(append(slices.Clip(path), name)...).ApplyT(escapeStrays)
				parts = append(parts, pulumi.String(value[done:at[0]]), inlined.(pulumi.StringOutput))
				done = at[1]
			}
		}
		return append(parts, pulumi.String(value[done:])).ToStringArrayOutput().ApplyT(func(parts []string) string {
			return strings.Join(parts, "")
		}).(pulumi.StringOutput), nil
	}).(pulumi.StringOutput)
}

var expansionOrDollar = regexp.MustCompile(conceal.Expansion.String() + `|\$`)

// escapeStrays escapes each lone dollar, which could form a reference with the text that follows once inlined.
func escapeStrays(text string) string {
	return expansionOrDollar.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$" {
			return "$$"
		}
		return match
	})
}
