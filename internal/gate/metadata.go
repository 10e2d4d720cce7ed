package gate

import (
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	k8smeta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// LastWrite identifies the last change that Pulumi made to an object.
//
// A digest of the desired spec would miss a revert to the last release that passed. The generation
// would change whenever an autoscaler acts. The time in Pulumi's own managed fields does neither.
func LastWrite(metadata pulumi.Output) pulumi.StringOutput {
	return metadata.ApplyT(func(resolved any) (string, error) {
		var object k8smeta.ObjectMeta
		if err := leaf.Decode(resolved, &object); err != nil {
			return "", err
		}
		latest := lastWriteTime(&object)
		if latest.IsZero() {
			return fmt.Sprintf("%s generation %d", object.UID, object.Generation), nil
		}
		return fmt.Sprintf("%s %s", object.UID, latest.UTC().Format(time.RFC3339)), nil
	}).(pulumi.StringOutput)
}

func lastWriteTime(object *k8smeta.ObjectMeta) (latest time.Time) {
	for _, entry := range object.ManagedFields {
		if strings.HasPrefix(entry.Manager, "pulumi") && entry.Time != nil && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}
	return latest
}

// WrittenSince reports, in a preview, whether metadata comes from a dry run made after start. It is for
// an object that the program declared without the guard's hooks, and goes by the API server's clock.
func WrittenSince(ctx *pulumi.Context, metadata pulumi.Output, start time.Time) bool {
	var object k8smeta.ObjectMeta
	return leaf.Await(ctx.Context(), metadata, &object) != nil || object.UID == "" || !lastWriteTime(&object).Before(start.Truncate(time.Second))
}

// AnnotationPath names an annotation in a resource option.
func AnnotationPath(key string) string { return fmt.Sprintf("metadata.annotations[%q]", key) }

// KeepJobAnnotations leaves a Job without skipAwait as it is, since it may have been collected. One
// that has completed shows no output, and any other is replaced.
func KeepJobAnnotations() pulumi.ResourceOption {
	return pulumi.IgnoreChanges([]string{AnnotationPath(labels.SkipAwait)})
}

// WithAnnotations returns metadata with added annotations, leaving its other fields as visible to
// a preview as they were.
func WithAnnotations(metadata metav1.ObjectMetaPtrInput, added pulumi.StringMap) metav1.ObjectMetaPtrInput {
	var args metav1.ObjectMetaArgs
	switch given := metadata.(type) {
	case nil:
	case metav1.ObjectMetaArgs:
		args = given
	case *metav1.ObjectMetaArgs:
		args = ptr.Deref(given, args)
	default:
		return pulumi.All(given.ToObjectMetaPtrOutput(), added).ApplyT(func(values []any) *metav1.ObjectMeta {
			whole, _ := values[0].(*metav1.ObjectMeta)
			own := ptr.Deref(whole, metav1.ObjectMeta{})
			own.Annotations = pod.Union(own.Annotations, values[1].(map[string]string))
			return &own
		}).(metav1.ObjectMetaPtrOutput)
	}
	switch given := args.Annotations.(type) {
	case nil, pulumi.StringMap:
		own, _ := given.(pulumi.StringMap)
		annotations := pulumi.StringMap{}
		maps.Copy(annotations, own)
		maps.Copy(annotations, added)
		args.Annotations = annotations
	default:
		args.Annotations = pulumi.All(given, added).ApplyT(func(values []any) map[string]string {
			own, _ := values[0].(map[string]string)
			return pod.Union(own, values[1].(map[string]string))
		}).(pulumi.StringMapOutput)
	}
	return args
}
