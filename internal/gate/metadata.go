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
		var latest time.Time
		for _, entry := range object.ManagedFields {
			if strings.HasPrefix(entry.Manager, "pulumi") && entry.Time != nil && entry.Time.After(latest) {
				latest = entry.Time.Time
			}
		}
		if latest.IsZero() {
			return fmt.Sprintf("%s generation %d", object.UID, object.Generation), nil
		}
		return fmt.Sprintf("%s %s", object.UID, latest.UTC().Format(time.RFC3339)), nil
	}).(pulumi.StringOutput)
}

// WithWaitFor returns metadata with the waitFor annotation, leaving its other fields as visible to
// a preview as they were.
func WithWaitFor(metadata metav1.ObjectMetaPtrInput, waitFor pulumi.StringOutput) metav1.ObjectMetaPtrInput {
	var args metav1.ObjectMetaArgs
	switch given := metadata.(type) {
	case nil:
	case metav1.ObjectMetaArgs:
		args = given
	case *metav1.ObjectMetaArgs:
		args = ptr.Deref(given, args)
	default:
		return pulumi.All(given.ToObjectMetaPtrOutput(), waitFor).ApplyT(func(values []any) *metav1.ObjectMeta {
			whole, _ := values[0].(*metav1.ObjectMeta)
			own := ptr.Deref(whole, metav1.ObjectMeta{})
			own.Annotations = pod.Union(own.Annotations, map[string]string{labels.WaitFor: values[1].(string)})
			return &own
		}).(metav1.ObjectMetaPtrOutput)
	}
	switch given := args.Annotations.(type) {
	case nil, pulumi.StringMap:
		own, _ := given.(pulumi.StringMap)
		annotations := pulumi.StringMap{}
		maps.Copy(annotations, own)
		annotations[labels.WaitFor] = waitFor
		args.Annotations = annotations
	default:
		args.Annotations = pulumi.All(given, waitFor).ApplyT(func(values []any) map[string]string {
			own, _ := values[0].(map[string]string)
			return pod.Union(own, map[string]string{labels.WaitFor: values[1].(string)})
		}).(pulumi.StringMapOutput)
	}
	return args
}
