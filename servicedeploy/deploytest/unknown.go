package deploytest

import (
	"context"
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// allowUnknownSecrets works around Pulumi's mocks, which refuse an input that is both secret and
// unknown as a "malformed RPC secret". The data of a Secret with a generated password is one.
func allowUnknownSecrets(args *pulumi.ResourceTransformationArgs) *pulumi.ResourceTransformationResult {
	if args.Props == nil {
		return nil
	}
	props := reflect.ValueOf(args.Props)
	changed := mapOutputs(props, publicIfUnknown)
	if props.Kind() == reflect.Pointer && !props.IsNil() {
		// In place, because a result would undo what earlier transformations did to the options.
		props.Elem().Set(changed.Elem())
		return nil
	}
	return &pulumi.ResourceTransformationResult{Props: changed.Interface().(pulumi.Input), Opts: args.Opts}
}

// publicIfUnknown returns an output of the same type that is secret only if it has a value to hide.
func publicIfUnknown(output pulumi.Output) reflect.Value {
	original, public := reflect.ValueOf(output), reflect.ValueOf(pulumi.Unsecret(output))
	if public.Type() != original.Type() {
		return original
	}
	signature := reflect.FuncOf([]reflect.Type{reflect.TypeFor[string]()}, []reflect.Type{original.Type()}, false)
	choose := reflect.MakeFunc(signature, func([]reflect.Value) []reflect.Value {
		if result, err := internals.UnsafeAwaitOutput(context.Background(), output); err == nil && !result.Known {
			return []reflect.Value{public}
		}
		return []reflect.Value{original}
	})
	return reflect.ValueOf(pulumi.String("").ToStringOutput().ApplyT(choose.Interface()))
}

// mapOutputs returns a copy of value with every output passed through change.
func mapOutputs(value reflect.Value, change func(pulumi.Output) reflect.Value) reflect.Value {
	if value.IsZero() {
		return value
	}
	if value.Kind() == reflect.Interface {
		return mapOutputs(value.Elem(), change)
	}
	if _, isResource := value.Interface().(pulumi.Resource); isResource {
		return value
	}
	result := reflect.New(value.Type()).Elem()
	result.Set(value)
	switch value.Kind() {
	case reflect.Pointer:
		result.Set(reflect.New(value.Type().Elem()))
		result.Elem().Set(mapOutputs(value.Elem(), change))
	case reflect.Struct:
		if output, ok := value.Interface().(pulumi.Output); ok {
			return change(output)
		}
		for i := range value.NumField() {
			if result.Field(i).CanSet() {
				result.Field(i).Set(mapOutputs(value.Field(i), change))
			}
		}
	case reflect.Slice:
		result.Set(reflect.MakeSlice(value.Type(), value.Len(), value.Len()))
		for i := range value.Len() {
			result.Index(i).Set(mapOutputs(value.Index(i), change))
		}
	case reflect.Map:
		result.Set(reflect.MakeMap(value.Type()))
		for key, entry := range value.Seq2() {
			result.SetMapIndex(key, mapOutputs(entry, change))
		}
	}
	return result
}
