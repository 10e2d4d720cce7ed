package outputs

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

// filler gives every field that the SDK has a value of its own.
type filler struct {
	t     *testing.T
	text  func(string) string
	count int
}

func (f *filler) fill(value reflect.Value, sdk reflect.Type) {
	for sdk.Kind() == reflect.Pointer {
		sdk = sdk.Elem()
	}
	f.count++
	text := func() string { return f.text(fmt.Sprint("text", f.count)) }
	switch special := value.Addr().Interface().(type) {
	case *resource.Quantity:
		*special = resource.MustParse("3Mi")
		return
	case *intstr.IntOrString:
		if *special = intstr.FromInt32(int32(f.count)); f.count%2 == 0 {
			*special = intstr.FromString(text())
		}
		return
	case *metav1.Time:
		*special = metav1.Unix(int64(f.count), 0)
		return
	case **metav1.FieldsV1:
		return // Only the API server writes it.
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(text())
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int32, reflect.Int64:
		value.SetInt(int64(f.count))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		f.fill(value.Elem(), sdk)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		f.fill(value.Index(0), sdk.Elem())
		f.fill(value.Index(1), sdk.Elem())
	case reflect.Map:
		entry := reflect.New(value.Type().Elem()).Elem()
		f.fill(entry, sdk.Elem())
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("key").Convert(value.Type().Key()), entry)
	case reflect.Struct:
		for i := range value.NumField() {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			if name == "" {
				f.fill(value.Field(i), sdk)
			}
			for field := range sdk.Fields() {
				if field.Tag.Get("pulumi") == name {
					f.fill(value.Field(i), field.Type)
				}
			}
		}
	default:
		f.t.Fatalf("cannot fill a %s", value.Type())
	}
}

func TestEveryFieldOfAPodSurvives(t *testing.T) {
	full := func(text func(string) string) (spec corev1.PodSpec) {
		f := filler{t: t, text: text}
		f.fill(reflect.ValueOf(&spec).Elem(), reflect.TypeFor[pcorev1.PodSpec]())
		require.Greater(t, f.count, 2000)
		return spec
	}
	var table Table
	want := full(func(text string) string { return text })
	for name, spec := range map[string]corev1.PodSpec{
		"plain":   want,
		"outputs": full(func(text string) string { return table.Add(output(text)) }),
		"joined":  full(func(text string) string { return text[:2] + table.Add(output(text[2:])) }),
	} {
		t.Run(name, func(t *testing.T) {
			stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
				args, err := Args[pcorev1.PodArgs](NewConverter(), table, corev1.Pod{Spec: spec})
				if err == nil {
					_, err = pcorev1.NewPod(ctx, "full", args)
				}
				return err
			})
			assert.Equal(t, want, deploytest.Get[corev1.Pod](t, stack, "full").Spec)
		})
	}
}
