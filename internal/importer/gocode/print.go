package gocode

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// width is the longest list that stays on one line.
const width = 110

// Printer writes calls as Go source, which is yet to be formatted. Text from the input is always quoted.
type Printer struct {
	// Refer returns the source of a value that is not a literal, or "".
	Refer func(value any) string
	// Saw is told of each string in a literal. It may be nil.
	Saw func(text string)
}

// Chain prints a chain with a line for each call, or on one line if it has no builder in it and is short.
func (p Printer) Chain(c *Chain) string {
	calls := []string{p.Call(c.Start)}
	for _, call := range c.Calls {
		calls = append(calls, p.Call(call))
	}
	if text := strings.Join(calls, "."); len(text) <= width+width/4 && !strings.Contains(text, "\n") {
		return text
	}
	if reflect.TypeOf(c.construct).Out(0).Kind() == reflect.Pointer {
		return strings.Join(calls, ".\n")
	}
	return fill(calls, ".") // The settings of a value, such as a probe, are short.
}

// fill puts as many items on each line as fit.
func fill(items []string, separator string) string {
	lines := items[:1:1]
	for _, item := range items[1:] {
		if last := &lines[len(lines)-1]; len(*last)+len(item) < width {
			*last += separator + item
		} else {
			lines = append(lines, item)
		}
	}
	return strings.Join(lines, separator+"\n")
}

// Call prints one call.
func (p Printer) Call(call Call) string {
	args := make([]string, len(call.Args))
	for i, arg := range call.Args {
		switch arg := arg.(type) {
		case *Chain:
			args[i] = p.Chain(arg)
		case *Edit:
			args[i] = p.edit(arg)
		default:
			args[i] = p.Value(arg)
		}
	}
	if call.Name == "With" {
		return "With(" + fill(args, ", ") + ")"
	} else if len(args) <= 2 {
		return call.Name + "(" + strings.Join(args, ", ") + ")"
	}
	return call.Name + list("(", args, ")")
}

func (p Printer) edit(edit *Edit) string {
	if len(edit.Changes) == 0 {
		return "nil"
	}
	statements := make([]string, len(edit.Changes))
	for i, change := range edit.Changes {
		statements[i] = p.Statement(edit.Of, change)
	}
	head, body := fmt.Sprintf("func(%s *%s) {", parameter(edit.Of), typeName(edit.Of)), strings.Join(statements, "\n")
	if len(head+body) < width && !strings.Contains(body, "\n") {
		return head + body + "}"
	}
	return head + "\n" + body + "\n}"
}

func parameter(of reflect.Type) string { return strings.ToLower(of.Name()[:1]) }

// Statement prints a change to a value of the type of.
func (p Printer) Statement(of reflect.Type, c Change) string {
	target := parameter(of) + c.Path.String()
	switch c.Op {
	case Append:
		items := []string{target}
		for _, item := range c.Value.Seq2() {
			items = append(items, p.value(item, true))
		}
		if len(items) == 2 {
			return fmt.Sprintf("%s = append(%s, %s)", target, target, items[1])
		}
		return target + " = append" + list("(", items, ")")
	case AddEntry, ReplaceEntry:
		return fmt.Sprintf("%s[%q] = %s", target, c.Key, p.value(c.Value, true))
	case Unset:
		return fmt.Sprintf("%s = without(%s, %q)", target, target, c.Key)
	default:
		return target + " = " + p.value(c.Value, true)
	}
}

// Value prints an expression that equals value.
func (p Printer) Value(value any) string { return p.value(reflect.ValueOf(value), true) }

var constants = map[any]string{
	corev1.PullIfNotPresent: "corev1.PullIfNotPresent", corev1.PullNever: "corev1.PullNever", corev1.PullAlways: "corev1.PullAlways",
	corev1.ServiceTypeLoadBalancer: "corev1.ServiceTypeLoadBalancer", corev1.ServiceTypeNodePort: "corev1.ServiceTypeNodePort",
	batchv1.AllowConcurrent: "batchv1.AllowConcurrent", batchv1.ReplaceConcurrent: "batchv1.ReplaceConcurrent",
}

// isScalar reports whether a struct stands for one value, and is written with a function.
func isScalar(t reflect.Type) bool {
	return t == reflect.TypeFor[resource.Quantity]() || t == reflect.TypeFor[intstr.IntOrString]() || t == reflect.TypeFor[time.Time]()
}

// value prints v. An item of a slice or map is not typed, since Go lets it leave out its type.
func (p Printer) value(v reflect.Value, typed bool) string {
	if v.Kind() == reflect.Interface {
		v, typed = v.Elem(), true
	}
	if text := p.special(v.Interface()); text != "" {
		return text
	}
	var items []string
	switch v.Kind() {
	case reflect.String:
		return p.text(v)
	case reflect.Pointer:
		return p.pointer(v)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			items = append(items, p.value(item, false))
		}
	case reflect.Map:
		for key, entry := range v.Seq2() {
			items = append(items, strconv.Quote(key.String())+": "+p.value(entry, false))
		}
		slices.Sort(items)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if empty := (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && value.Len() == 0; !empty && !value.IsZero() {
				items = append(items, field.Name+": "+p.field(field.Name, value))
			}
		}
	default:
		return fmt.Sprint(v.Interface())
	}
	if v.Kind() != reflect.Struct && len(items) == 0 {
		return "nil"
	}
	if !typed {
		return list("{", items, "}")
	}
	return list(typeName(v.Type())+"{", items, "}")
}

func (p Printer) field(name string, v reflect.Value) string {
	if mode, is := v.Interface().(*int32); is && strings.HasSuffix(name, "Mode") {
		return fmt.Sprintf("new(int32(%O))", *mode)
	}
	return p.value(v, true)
}

func (p Printer) special(value any) string {
	switch value := value.(type) {
	case resource.Quantity:
		return fmt.Sprintf("resource.MustParse(%q)", value.String())
	case intstr.IntOrString:
		if value.Type == intstr.String {
			return fmt.Sprintf("intstr.FromString(%q)", value.StrVal)
		}
		return fmt.Sprintf("intstr.FromInt32(%d)", value.IntVal)
	case time.Duration:
		return strings.TrimPrefix(fmt.Sprintf("%d*time.Second", value/time.Second), "1*")
	default:
		return p.Refer(value)
	}
}

func (p Printer) text(v reflect.Value) string {
	if name := constants[v.Interface()]; name != "" {
		return name
	}
	text := v.String()
	if p.Saw != nil {
		p.Saw(text)
	}
	quoted := strconv.Quote(text)
	hidden := func(r rune) bool { return r == '`' || r != '\n' && r != '\t' && !unicode.IsPrint(r) }
	if strings.ContainsAny(text, "\"\n\\") && utf8.ValidString(text) && !strings.ContainsFunc(text, hidden) {
		quoted = "`" + text + "`"
	}
	if name := typeName(v.Type()); name == "pulumi.String" {
		return name + "(" + quoted + ")"
	}
	return quoted
}

func (p Printer) pointer(v reflect.Value) string {
	if v.IsNil() {
		return "nil"
	}
	switch to, text := v.Type().Elem(), p.value(v.Elem(), true); {
	case to.Kind() == reflect.Struct && !isScalar(to):
		return "&" + text
	case to.Kind() == reflect.Struct || slices.Contains([]string{"string", "bool", "int"}, typeName(to)):
		return "new(" + text + ")"
	default:
		return "new(" + typeName(to) + "(" + text + "))"
	}
}

// list puts items on one line if they fit. Otherwise short ones share lines, and any others get one each.
func list(open string, items []string, end string) string {
	line := strings.Join(items, ", ")
	if len(open+line) <= width && !strings.Contains(line, "\n") || len(items) == 1 && strings.HasPrefix(line, "{") {
		return open + line + end
	}
	if !slices.ContainsFunc(items, func(item string) bool { return len(item) > width/3 || strings.Contains(item, "\n") }) {
		return open + "\n" + fill(items, ", ") + ",\n" + end
	}
	return open + "\n" + strings.Join(items, ",\n") + ",\n" + end
}

func typeName(t reflect.Type) string {
	switch {
	case t.PkgPath() != "":
		return alias(t.PkgPath()) + "." + t.Name()
	case t.Kind() == reflect.Slice:
		return "[]" + typeName(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[" + typeName(t.Key()) + "]" + typeName(t.Elem())
	default:
		return t.Name()
	}
}

// alias returns the usual name of a package, such as corev1.
func alias(importPath string) string {
	if strings.HasPrefix(importPath, "k8s.io/") && strings.HasPrefix(path.Base(importPath), "v") {
		return path.Base(path.Dir(importPath)) + path.Base(importPath)
	}
	return path.Base(importPath)
}
