package outputs

import (
	"context"
	"fmt"
	"reflect"
	"strings"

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
	converted := list.ApplyT(func(resolved any) (any, error) {
		items, err := c.convert(resolved.(List).Outputs, Tree(resolved.(List).Items), target)
		if err != nil {
			return nil, err
		}
		whole := pulumi.ToOutput(items.Interface())
		result, err := internals.UnsafeAwaitOutput(context.Background(), whole)
		if err != nil || result.Known {
			return whole, err
		}
		// A preview should see the items that are known. The SDK marshals inputs inside an output, but drops their dependencies.
		partly := Later(func() (any, error) { return items.Interface(), nil })
		return pulumi.OutputWithDependencies(context.Background(), pulumi.AnyOutput(partly), result.Dependencies...), nil
	}).(pulumi.AnyOutput)
	method, _ := toOutput(target)
	return reflect.ValueOf(converted).Convert(method.Type.Out(0))
}
