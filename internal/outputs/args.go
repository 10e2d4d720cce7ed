package outputs

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

var (
	inputType = reflect.TypeFor[pulumi.Input]()
	errorType = reflect.TypeFor[error]()
)

// Converter turns k8s.io/api objects into the argument structs of Pulumi's Kubernetes SDK.
//
// The fields of those structs are interfaces, and the SDK does not say which type implements
// each, so a Converter is given the types to use. A field that none of them fits becomes one
// output: it is unknown as a whole if any part is, but any field of any SDK version works.
type Converter struct {
	types  []reflect.Type
	chosen sync.Map // interface type to the type that implements it, or to nil
}

// NewConverter returns a Converter for pod templates that also knows the types of extra.
func NewConverter(extra ...pulumi.Input) *Converter {
	c := &Converter{}
	for _, input := range append(podTypes(), extra...) {
		c.types = append(c.types, reflect.TypeOf(input))
	}
	return c
}

// Args converts object to T, with the outputs of table in place of their placeholders.
func Args[T any](c *Converter, table Table, object any) (*T, error) {
	tree := Tree(object)
	if err := table.collect(tree, Table{}); err != nil {
		return nil, err
	}
	value, err := c.convert(table, tree, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return value.Addr().Interface().(*T), nil
}

// Untyped converts a tree for a resource that the SDK has no types for.
func (t Table) Untyped(tree any) pulumi.Input {
	switch node := tree.(type) {
	case string:
		return t.Input(node)
	case int:
		return pulumi.Int(node)
	case []any:
		items := make(pulumi.Array, len(node))
		for i, item := range node {
			items[i] = t.Untyped(item)
		}
		return items
	case map[string]any:
		entries := pulumi.Map{}
		for key, entry := range node {
			entries[key] = t.Untyped(entry)
		}
		return entries
	default:
		return pulumi.Any(tree)
	}
}

// convert builds a value of type target, which is an input type or a plain one.
func (c *Converter) convert(table Table, tree any, target reflect.Type) (reflect.Value, error) {
	result := reflect.New(target).Elem()
	switch target.Kind() {
	case reflect.Interface:
		return c.convertInterface(table, tree, target)
	case reflect.Pointer:
		value, err := c.convert(table, tree, target.Elem())
		if err != nil {
			return result, err
		}
		result.Set(value.Addr())
	case reflect.Slice:
		items, _ := tree.([]any)
		for _, item := range items {
			value, err := c.convert(table, item, target.Elem())
			if err != nil {
				return result, err
			}
			result.Set(reflect.Append(result, value))
		}
	case reflect.Map:
		entries, _ := tree.(map[string]any)
		result.Set(reflect.MakeMap(target))
		for key, entry := range entries {
			value, err := c.convert(table, entry, target.Elem())
			if err != nil {
				return result, err
			}
			result.SetMapIndex(reflect.ValueOf(key), value)
		}
	case reflect.Struct:
		entries, _ := tree.(map[string]any)
		for name, entry := range entries {
			index, ok := fieldsOf(target)[name]
			if !ok {
				return result, fmt.Errorf("%s is a field that this version of Pulumi's Kubernetes SDK lacks; upgrade the SDK", name)
			}
			value, err := c.convert(table, entry, target.Field(index).Type)
			if err != nil {
				return result, fmt.Errorf("%s.%w", name, err)
			}
			result.Field(index).Set(value)
		}
	default:
		value := reflect.ValueOf(tree)
		if value.Kind() != target.Kind() {
			return result, errors.New("(value) has another type in Pulumi's Kubernetes SDK; use matching versions of it and k8s.io/api")
		}
		result.Set(value.Convert(target))
	}
	return result, nil
}

func (c *Converter) convertInterface(table Table, tree any, target reflect.Type) (reflect.Value, error) {
	if target.NumMethod() == 0 {
		return reflect.ValueOf(&tree).Elem(), nil
	}
	if text, ok := tree.(string); ok {
		if value := reflect.ValueOf(table.Input(text)); value.Type().Implements(target) {
			return value, nil
		}
	}
	if target == inputType {
		return reflect.ValueOf(table.Untyped(tree)), nil
	}
	if list, ok := table.laterList(tree); ok {
		return c.convertLater(list, target), nil
	}
	if concrete := c.implementation(target); concrete != nil {
		return c.convert(table, tree, concrete)
	}
	return c.convertWhole(table, tree, target)
}

func (c *Converter) implementation(target reflect.Type) reflect.Type {
	known, ok := c.chosen.Load(target)
	if !ok {
		for _, candidate := range c.types {
			if candidate.Implements(target) {
				known = candidate
				break
			}
		}
		c.chosen.Store(target, known)
	}
	concrete, _ := known.(reflect.Type)
	return concrete
}

// toOutput returns the method ToXOutput, which every XInput has and which names its output type.
func toOutput(input reflect.Type) (reflect.Method, bool) {
	return input.MethodByName("To" + strings.TrimSuffix(input.Name(), "Input") + "Output")
}

// convertWhole makes one output of tree.
func (c *Converter) convertWhole(table Table, tree any, target reflect.Type) (reflect.Value, error) {
	method, ok := toOutput(target)
	if !ok {
		return reflect.Value{}, fmt.Errorf("(value) cannot be made into a %s", target)
	}
	plain := reflect.Zero(method.Type.Out(0)).Interface().(pulumi.Output).ElementType()
	if _, err := c.convert(nil, tree, plain); err != nil {
		return reflect.Value{}, err
	}
	signature := reflect.FuncOf([]reflect.Type{reflect.TypeFor[any]()}, []reflect.Type{plain, errorType}, false)
	applier := reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		value, err := c.convert(nil, args[0].Interface(), plain)
		return []reflect.Value{value, reflect.ValueOf(&err).Elem()}
	})
	return reflect.ValueOf(table.Resolve(tree).ApplyT(applier.Interface())), nil
}

var fieldIndexes sync.Map // struct type to its field indexes by Pulumi name

// fieldsOf returns the field indexes of an SDK struct by their Pulumi names.
func fieldsOf(target reflect.Type) map[string]int {
	if known, ok := fieldIndexes.Load(target); ok {
		return known.(map[string]int)
	}
	// A resource's own Args has no tags. Its element type has them, on fields of the same names.
	tagged := target
	if input, ok := reflect.Zero(target).Interface().(pulumi.Input); ok {
		tagged = input.ElementType()
	}
	indexes := map[string]int{}
	for i := range target.NumField() {
		if field, ok := tagged.FieldByName(target.Field(i).Name); ok {
			indexes[field.Tag.Get("pulumi")] = i
		}
	}
	fieldIndexes.Store(target, indexes)
	return indexes
}
