package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// outputOf returns a resource's output of that name, or nil. The SDK's resources, and those
// generated for custom resources, have these fields in common but no interface for them.
func outputOf(resource pulumi.Resource, name string) pulumi.Output {
	value := reflect.Indirect(reflect.ValueOf(resource))
	if value.Kind() != reflect.Struct {
		return nil
	}
	if field := value.FieldByName(name); field.IsValid() {
		if output, ok := field.Interface().(pulumi.Output); ok && !outputs.IsNil(output) {
			return output
		}
	}
	return nil
}

// treeOf returns the type of a Kubernetes resource and the named outputs. It is nil if an update has left the resource
// out before it was ever written.
func treeOf(ctx context.Context, resource pulumi.CustomResource, names ...string) (session.Tree, error) {
	tree := session.Tree{}
	for _, name := range append(names, "ApiVersion", "Kind") {
		var value any
		if err := outputs.Await(ctx, outputOf(resource, name), &value); errors.Is(err, outputs.ErrUnknown) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		tree[strings.ToLower(name[:1])+name[1:]] = value
	}
	if session.Field(tree, "/metadata/uid") == nil {
		return nil, nil
	}
	return tree, nil
}

// objectOf is treeOf for the metadata of a resource that may be nil.
func objectOf(ctx context.Context, resource pulumi.CustomResource) (*session.Object, error) {
	if resource == nil {
		return nil, nil
	}
	tree, err := treeOf(ctx, resource, "Metadata")
	if tree == nil {
		return nil, err
	}
	return session.Decode[session.Object](tree)
}

// fromMetadata returns what read finds in the metadata of a Kubernetes resource.
func fromMetadata(resource pulumi.Resource, read func(*metav1.ObjectMeta) string) pulumi.StringOutput {
	return outputOf(resource, "Metadata").ApplyT(func(resolved any) (string, error) {
		var metadata metav1.ObjectMeta
		err := outputs.Decode(resolved, &metadata)
		return read(&metadata), err
	}).(pulumi.StringOutput)
}

func namespaceOf(resource pulumi.Resource) pulumi.StringOutput {
	return fromMetadata(resource, func(m *metav1.ObjectMeta) string { return cmp.Or(m.Namespace, metav1.NamespaceDefault) })
}

func uidOf(resource pulumi.Resource) pulumi.StringOutput {
	return fromMetadata(resource, func(m *metav1.ObjectMeta) string { return string(m.UID) })
}

// lastWrite identifies the last change that Pulumi made to an object.
//
// A digest of the desired spec would miss a revert to the last release that passed. The generation
// would change whenever an autoscaler acts. The time in Pulumi's own managed fields does neither.
func lastWrite(resource pulumi.Resource) pulumi.StringOutput {
	return fromMetadata(resource, func(m *metav1.ObjectMeta) string {
		if latest := session.LastWrite(m); !latest.IsZero() {
			return fmt.Sprintf("%s %s", m.UID, latest.UTC().Format(time.RFC3339))
		}
		return fmt.Sprintf("%s generation %d", m.UID, m.Generation)
	})
}

// writtenSince reports, in a preview, whether a resource's outputs come from a dry run made after start.
// It is for one that the program declared without our hooks, and goes by the API server's clock.
func writtenSince(ctx *pulumi.Context, resource pulumi.Resource, start time.Time) bool {
	var metadata metav1.ObjectMeta
	return outputs.Await(ctx.Context(), outputOf(resource, "Metadata"), &metadata) != nil || metadata.UID == "" ||
		!session.LastWrite(&metadata).Before(start.Truncate(time.Second))
}

// withAnnotations returns metadata with added annotations, unless it asks for a wait of its own, leaving its other fields as visible to
// a preview as they were.
func withAnnotations(metadata pmetav1.ObjectMetaPtrInput, added pulumi.StringMap) pmetav1.ObjectMetaPtrInput {
	var args pmetav1.ObjectMetaArgs
	switch given := metadata.(type) {
	case nil:
	case pmetav1.ObjectMetaArgs:
		args = given
	case *pmetav1.ObjectMetaArgs:
		args = ptr.Deref(given, args)
	default:
		return pulumi.All(given.ToObjectMetaPtrOutput(), added).ApplyT(func(values []any) *pmetav1.ObjectMeta {
			whole, _ := values[0].(*pmetav1.ObjectMeta)
			own := ptr.Deref(whole, pmetav1.ObjectMeta{})
			own.Annotations = unlessWaitFor(own.Annotations, values[1].(map[string]string))
			return &own
		}).(pmetav1.ObjectMetaPtrOutput)
	}
	switch given := args.Annotations.(type) {
	case nil, pulumi.StringMap:
		own, _ := given.(pulumi.StringMap)
		args.Annotations = unlessWaitFor(own, added)
	default:
		args.Annotations = pulumi.All(given, added).ApplyT(func(values []any) map[string]string {
			own, _ := values[0].(map[string]string)
			return unlessWaitFor(own, values[1].(map[string]string))
		}).(pulumi.StringMapOutput)
	}
	return args
}

func unlessWaitFor[M ~map[string]V, V any](own, added M) M {
	all := M{}
	maps.Copy(all, own)
	if _, asked := own[stored.WaitFor]; !asked {
		maps.Copy(all, added)
	}
	return all
}
