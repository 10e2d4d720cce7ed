package outputs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Tree returns a k8s.io/api value as maps, slices, strings, ints and bools. Unlike JSON it leaves out
// empty structs that were never set, which server-side apply would otherwise claim.
func Tree(object any) any { return treeOf(reflect.ValueOf(object), "json") }

// Decode fills a k8s.io/api struct from the resolved value of one of a resource's outputs.
func Decode(resolved, into any) error {
	encoded, err := json.Marshal(treeOf(reflect.ValueOf(resolved), "pulumi"))
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func treeOf(value reflect.Value, tag string) any {
	switch value.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Pointer, reflect.Interface:
		return treeOf(value.Elem(), tag)
	case reflect.String:
		return value.String()
	case reflect.Int, reflect.Int32, reflect.Int64:
		return int(value.Int())
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = treeOf(value.Index(i), tag)
		}
		return items
	case reflect.Map:
		entries := make(map[string]any, value.Len())
		for key, entry := range value.Seq2() {
			entries[key.String()] = treeOf(entry, tag)
		}
		return entries
	case reflect.Struct:
		return structTree(value, tag)
	default:
		return value.Interface()
	}
}

func structTree(value reflect.Value, tag string) any {
	switch scalar := value.Interface().(type) {
	case resource.Quantity:
		// As the API server prints it after reading it: 2000000 in binary units comes back as 2M.
		if stored, err := resource.ParseQuantity(scalar.String()); err == nil {
			return stored.String()
		}
		return scalar.String()
	case metav1.Time:
		return scalar.ToUnstructured()
	case intstr.IntOrString:
		if scalar.Type == intstr.String {
			return scalar.StrVal
		}
		return scalar.IntValue()
	}
	fields := map[string]any{}
	addFields(fields, value, tag)
	return fields
}

func addFields(fields map[string]any, value reflect.Value, tag string) {
	for i := range value.NumField() {
		declared, field := value.Type().Field(i), value.Field(i)
		name, options, _ := strings.Cut(declared.Tag.Get(tag), ",")
		switch kind := field.Kind(); {
		case name == "" && declared.Anonymous:
			addFields(fields, field, tag)
		case name == "" || name == "-":
		case (kind == reflect.Slice || kind == reflect.Map) && field.Len() == 0:
		case field.IsZero() && (kind == reflect.Pointer || kind == reflect.Interface || strings.Contains(options, "omit")):
		default:
			fields[name] = treeOf(field, tag)
		}
	}
}

// mapText returns a copy of tree with every string passed through change.
func mapText(tree any, change func(string) string) any {
	switch node := tree.(type) {
	case string:
		return change(node)
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = mapText(item, change)
		}
		return items
	case map[string]any:
		entries := make(map[string]any, len(node))
		for key, entry := range node {
			entries[key] = mapText(entry, change)
		}
		return entries
	default:
		return tree
	}
}

var (
	errForeignPlaceholder = errors.New("a value holds a NUL byte, or a placeholder that this builder does not know; " +
		"call Placeholder on the builder that uses it, and outside the edit")
	errPlaceholderKey = errors.New("a map key holds a NUL byte or a placeholder; keys must be plain text")
	errNotUTF8        = errors.New("a value is not UTF-8; encode it, or mount it as a file")
)

// Used returns the entries that object refers to, and an error if it holds text that cannot be sent.
func (t Table) Used(object any) (Table, error) {
	used := Table{}
	return used, t.collect(Tree(object), used)
}

func (t Table) collect(tree any, used Table) error {
	switch node := tree.(type) {
	case string:
		if !utf8.ValidString(node) {
			return errNotUTF8
		}
		if Known(node) {
			return nil
		}
		rest := placeholderPattern.ReplaceAllStringFunc(node, func(placeholder string) string {
			output, ok := t[placeholder]
			if !ok {
				return placeholder
			}
			used[placeholder] = output
			return ""
		})
		if !Known(rest) {
			return errForeignPlaceholder
		}
	case []any:
		for _, item := range node {
			if err := t.collect(item, used); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, entry := range node {
			if !Known(key) {
				return errPlaceholderKey
			}
			if err := cmp.Or(t.collect(key, used), t.collect(entry, used)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Resolve returns object as a tree with its placeholders replaced, once all of them are known.
func (t Table) Resolve(object any) pulumi.AnyOutput {
	return t.resolveWith(object, func(_ pulumi.StringOutput, value string) string { return value })
}

func (t Table) resolveWith(object any, render func(pulumi.StringOutput, string) string) pulumi.AnyOutput {
	tree, used := Tree(object), Table{}
	err := t.collect(tree, used)
	return pulumi.ToStringMapOutput(used).ApplyT(func(values map[string]string) (any, error) {
		return mapText(tree, func(text string) string {
			return placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
				return render(used[placeholder], values[placeholder])
			})
		}), err
	}).(pulumi.AnyOutput)
}

// Digest identifies the resolved value of object. It is secret if any part of object is.
func (t Table) Digest(object any) pulumi.StringOutput {
	return t.Resolve(object).ApplyT(digest).(pulumi.StringOutput)
}

// PublicDigest is a Digest that leaves the secret parts out, and so is safe in plain text.
func (t Table) PublicDigest(object any) pulumi.StringOutput {
	public := t.resolveWith(object, func(output pulumi.StringOutput, value string) string {
		if pulumi.IsSecret(output) {
			return ""
		}
		return value
	})
	return pulumi.Unsecret(public.ApplyT(digest)).(pulumi.StringOutput)
}

func digest(tree any) (string, error) {
	encoded, err := json.Marshal(tree)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8]), err
}
