package gate

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	k8smeta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// Marker is a resource that is up to date only once its wait has passed. A failed wait leaves it
// stale, so the next update waits again, and the engine holds back whatever depends on it.
type Marker struct {
	*pulumi.Stash
	// Ready resolves once the wait has passed.
	Ready pulumi.BoolOutput
}

// Mark registers a marker that calls wait whenever identity is new. wait may be nil.
func Mark(ctx *pulumi.Context, name string, identity pulumi.StringInput, wait func() error, opts ...pulumi.ResourceOption) (Marker, error) {
	if wait != nil {
		hook, err := newHook(ctx, "wait for "+name, func(*pulumi.ResourceHookArgs) error { return wait() })
		if err != nil {
			return Marker{}, err
		}
		opts = append(opts[:len(opts):len(opts)], pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: hook, BeforeUpdate: hook}))
	}
	stash, err := pulumi.NewStash(ctx, name, &pulumi.StashArgs{Input: pulumi.Unsecret(identity.ToStringOutput())}, opts...)
	if err != nil {
		return Marker{}, err
	}
	return Marker{stash, stash.Input.ApplyT(func(any) bool { return true }).(pulumi.BoolOutput)}, nil
}

// hookNames counts the uses of each name. The SDK drops a resource whose hook's name is taken.
var hookNames = struct {
	sync.Mutex
	uses map[string]int
}{uses: map[string]int{}}

func newHook(ctx *pulumi.Context, name string, run pulumi.ResourceHookFunction) ([]*pulumi.ResourceHook, error) {
	hookNames.Lock()
	hookNames.uses[name]++
	if n := hookNames.uses[name]; n > 1 {
		name = fmt.Sprintf("%s #%d", name, n)
	}
	hookNames.Unlock()
	hook, err := ctx.RegisterResourceHook(name, run, nil)
	return []*pulumi.ResourceHook{hook}, err
}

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
