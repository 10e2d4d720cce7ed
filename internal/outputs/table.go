// Package outputs lets plain Kubernetes objects hold Pulumi outputs, and has helpers for a running program.
//
// The library validates, renders and merges k8s.io/api structs. An output stands in them as a
// placeholder string, and goes back in when the struct becomes Pulumi arguments. A preview
// therefore sees every field but the unknown ones.
package outputs

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// mark encloses a placeholder. It is NUL, which no valid field of a pod contains.
const mark = "\x00"

var placeholderPattern = regexp.MustCompile(`\x00[^\x00]*\x00`)

// Table maps placeholders to the outputs they stand for.
type Table map[string]pulumi.StringOutput

// Slot returns a placeholder for a value that exists only once a resource is registered.
func Slot(name string) string { return mark + name + mark }

// Known reports whether text holds no placeholder.
func Known(text string) bool { return !strings.Contains(text, mark) }

// Show returns text for a message, with placeholders made readable.
func Show(text string) string { return placeholderPattern.ReplaceAllString(text, "<output>") }

// IsNil reports whether v is nil, a nil pointer, or an output that nothing will ever resolve.
func IsNil(v any) bool {
	value := reflect.ValueOf(v)
	for value.Kind() == reflect.Pointer && !value.IsNil() {
		value = value.Elem()
	}
	switch value.Kind() {
	case reflect.Invalid, reflect.Pointer:
		return true
	case reflect.Struct:
		_, isOutput := v.(pulumi.Output)
		return isOutput && value.IsZero()
	default:
		return false
	}
}

// Plain returns the text of an input that is not an output.
func Plain(input pulumi.StringInput) (string, bool) {
	if value := reflect.ValueOf(input); value.Kind() == reflect.String {
		return value.String(), true
	}
	return "", false
}

// Add returns the placeholder of output. One output always gets the same placeholder.
func (t *Table) Add(output pulumi.StringOutput) string {
	return t.Bind(Slot(fmt.Sprintf("%p", output.OutputState)), output)
}

// Bind makes placeholder stand for output, and returns it.
func (t *Table) Bind(placeholder string, output pulumi.StringOutput) string {
	t.Include(Table{placeholder: output})
	return placeholder
}

// Text returns a plain input's text, or an output's placeholder. An input that cannot be used is
// recorded as a problem with call, without its value.
func (t *Table) Text(problems *problem.List, call string, input pulumi.StringInput) (string, bool) {
	if IsNil(input) {
		problems.Addf(call, "the value is nil; pass pulumi.String(...) or an output")
		return "", false
	}
	text, plain := Plain(input)
	if !plain {
		return t.Add(input.ToStringOutput()), true
	}
	if !Known(text) || !utf8.ValidString(text) {
		problems.Addf(call, "the value holds a NUL byte or is not UTF-8; encode it, or mount it as a file")
		return "", false
	}
	return text, true
}

// Texts is Text for each of inputs that can be used.
func (t *Table) Texts(problems *problem.List, call string, inputs []pulumi.StringInput) []string {
	var texts []string
	for _, input := range inputs {
		if text, ok := t.Text(problems, call, input); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// PublicText is Text for a value that anyone who can list the object may read, such as an
// annotation. A secret output fails the program rather than go there.
func (t *Table) PublicText(problems *problem.List, call string, input pulumi.StringInput) (string, bool) {
	text, ok := t.Text(problems, call, input)
	if Known(text) {
		return text, ok
	}
	// Named after the original, so that builders that share an output agree on its placeholder.
	return t.Bind(Slot("public "+strings.Trim(text, mark)), Public(call, (*t)[text])), true
}

// Public returns output, or fails with an error about call if it turns out to be secret.
func Public(call string, output pulumi.StringOutput) pulumi.StringOutput {
	return output.ApplyT(func(value string) (string, error) {
		if pulumi.IsSecret(output) {
			return "", fmt.Errorf("%s: the value is a Pulumi secret and would be stored in plain text; "+
				"put it in a Secret, or pass it through pulumi.Unsecret if it is not sensitive", call)
		}
		return value, nil
	}).(pulumi.StringOutput)
}

// Include adds the entries of other.
func (t *Table) Include(other Table) {
	if *t == nil {
		*t = Table{}
	}
	maps.Copy(*t, other)
}

// Input returns text with its placeholders replaced by their outputs.
func (t Table) Input(text string) pulumi.StringInput {
	if Known(text) {
		return pulumi.String(text)
	}
	if output, ok := t[text]; ok {
		return output
	}
	return t.Resolve(text).ApplyT(func(tree any) string { return tree.(string) }).(pulumi.StringOutput)
}
