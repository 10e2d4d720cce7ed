package outputs

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

const listPrefix = mark + "list "

// List is a slice of k8s.io/api values, and the outputs that its placeholders stand for.
type List struct {
	Items   any
	Outputs Table
}

// LaterList returns the placeholder of a list whose length is not known until compute, which may block, has returned.
// Make it the only item of a list, or the name of that item. Only Args can resolve it.
func (t *Table) LaterList(compute func() (List, error)) string {
	list := Later(func() (any, error) { return compute() })
	return t.Bind(fmt.Sprintf("%s%p%s", listPrefix, list.OutputState, mark), list)
}

// laterList returns the output of the List that tree stands for.
func (t Table) laterList(tree any) (pulumi.AnyOutput, bool) {
	items, _ := tree.([]any)
	if len(items) != 1 {
		return pulumi.AnyOutput{}, false
	}
	text, _ := items[0].(string)
	if item, ok := items[0].(map[string]any); ok {
		text, _ = item["name"].(string)
	}
	return pulumi.AnyOutput(t[text]), strings.HasPrefix(text, listPrefix)
}

// convertLater returns an output that implements target, an array input.
func (c *Converter) convertLater(list pulumi.AnyOutput, target reflect.Type) reflect.Value {
	method, _ := toOutput(target)
	outputType := method.Type.Out(0)
	plain := reflect.Zero(outputType).Interface().(pulumi.Output).ElementType()
	converted := list.ApplyT(func(resolved any) (any, error) { return c.resolveList(resolved.(List), plain) })
	return reflect.ValueOf(converted).Convert(outputType)
}

// resolveList blocks, and returns an output of the plain type. That is known even if some of its strings are not,
// so that a preview shows the rest. They hold the text that means "unknown" on the way to the engine.
func (c *Converter) resolveList(list List, plain reflect.Type) (pulumi.Output, error) {
	var dependencies []pulumi.Resource
	var secret bool
	var failure error
	tree := mapText(Tree(list.Items), func(text string) string {
		if Known(text) {
			return text
		}
		result, err := internals.UnsafeAwaitOutput(context.Background(), list.Outputs.Input(text).ToStringOutput())
		dependencies, secret, failure = append(dependencies, result.Dependencies...), secret || result.Secret, cmp.Or(failure, err)
		if value, known := result.Value.(string); known {
			return value
		}
		return plugin.UnknownStringValue
	})
	items, err := c.convert(nil, tree, plain)
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	output := pulumi.ToOutput(items.Interface())
	if secret {
		output = pulumi.ToSecret(output)
	}
	// OutputWithDependencies reads its output without a lock, so that one must have resolved already.
	if _, err := internals.UnsafeAwaitOutput(context.Background(), output); err != nil {
		return nil, err
	}
	return pulumi.OutputWithDependencies(context.Background(), output, dependencies...), nil
}
