package gate

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/suspendmark"
)

const (
	// handoverManager must not start with "pulumi", or its writes would count as releases.
	handoverManager = "servicedeploy-handover"
	requestTimeout  = time.Minute
)

var (
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	autoscalers = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}
)

// Scale is who sets a Deployment's replica count after this update.
type Scale struct {
	// Service is the name in its autoscaler's labels.
	Service string
	// Autoscaled says that the Deployment sends no count.
	Autoscaled bool
	// Least and Most bound the count. They are equal if it is fixed.
	Least, Most int32
}

// Handover returns the option that passes a Deployment's replica count between Pulumi and an
// autoscaler when it is updated.
//
// Server-side apply resets a field to its default when its only owner stops sending it, so the
// running count first gets a second owner. In the other direction, Pulumi deletes the autoscaler
// last, and until then it would undo a fixed count, so it is pinned to that count.
func (g *Guard) Handover(cluster Cluster, scale Scale) (pulumi.ResourceOption, error) {
	ctx := g.ctx
	hook, err := g.hook("hand over the replicas of", false, func(args *pulumi.ResourceHookArgs) error {
		wasAutoscaled := lookup(args.OldInputs, "metadata", "annotations", labels.Autoscaled).IsString()
		if !scale.Autoscaled && (!wasAutoscaled || scale.Least == 0) {
			return nil
		}
		connection, err := cluster.get(ctx.Context())
		if err != nil || connection.offline {
			return err
		}
		sentCount := lookup(args.OldInputs, "spec", "replicas").IsNumber()
		if connection.unknown != nil {
			if sentCount != scale.Autoscaled {
				return nil
			}
			return ctx.Log.Warn(fmt.Sprintf("service %q: its replica count may jump while it passes to or from the autoscaler, "+
				"because the library cannot reach the cluster: %v", scale.Service, connection.unknown), nil)
		}
		request, cancel := context.WithTimeout(ctx.Context(), requestTimeout)
		defer cancel()
		h := handover{
			Scale: scale, client: connection.client, sentCount: sentCount,
			namespace: text(args.OldOutputs, "metadata", "namespace"),
			name:      text(args.OldOutputs, "metadata", "name"),
			uid:       types.UID(text(args.OldOutputs, "metadata", "uid")),
		}
		return h.run(request)
	})
	if scale.Autoscaled {
		return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeUpdate: hook}), err
	}
	// Afterwards, because nothing would undo the pin of an update that was refused.
	return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{AfterUpdate: hook}), err
}

type handover struct {
	Scale
	client          dynamic.Interface
	namespace, name string
	uid             types.UID
	// sentCount says that the previous update fixed the count.
	sentCount bool
}

func (h handover) run(ctx context.Context) error {
	client := h.client.Resource(deployments).Namespace(h.namespace)
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // Its status changes all through a rollout.
	return retry.RetryOnConflict(backoff, func() error {
		live, err := client.Get(ctx, h.name, metav1.GetOptions{})
		if err == nil && live.GetUID() != h.uid {
			err = fmt.Errorf("deployment %s/%s has another UID than the one in the stack", h.namespace, h.name)
		}
		if err != nil {
			return fmt.Errorf("%w; if it was deleted or recreated, run `pulumi up --refresh`", err)
		}
		// Turning autoscaling back on undoes the pin of an update that failed.
		if !h.Autoscaled || h.sentCount {
			if err := h.bound(ctx); err != nil {
				return err
			}
		}
		return h.share(ctx, live)
	})
}

// share takes a part in owning the count. A count that changes hands is also brought within its
// bounds, since the autoscaler may have acted before it was pinned.
func (h handover) share(ctx context.Context, live *unstructured.Unstructured) error {
	count, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if h.sentCount || !h.Autoscaled {
		// An autoscaler does nothing at zero, so a service that wakes needs a first count.
		if count == 0 {
			count, _ = strconv.ParseInt(live.GetAnnotations()[suspendmark.ReplicasAnnotation], 10, 32)
		}
		count = min(max(count, int64(h.Least)), int64(h.Most))
	}
	claim := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": count}}}
	claim.SetGroupVersionKind(live.GroupVersionKind())
	claim.SetName(h.name)
	claim.SetResourceVersion(live.GetResourceVersion())
	_, err := h.client.Resource(deployments).Namespace(h.namespace).
		Apply(ctx, h.name, claim, metav1.ApplyOptions{FieldManager: handoverManager, Force: true})
	return err
}

// bound sets the limits of the service's autoscaler, if it has one.
func (h handover) bound(ctx context.Context) error {
	client := h.client.Resource(autoscalers).Namespace(h.namespace)
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: k8slabels.Set(labels.Member(h.Service)).String()})
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"minReplicas":%d,"maxReplicas":%d}}`, h.Least, h.Most)
	for _, autoscaler := range list.Items {
		if target, _, _ := unstructured.NestedString(autoscaler.Object, "spec", "scaleTargetRef", "name"); target != h.name {
			continue
		}
		if _, err := client.Patch(ctx, autoscaler.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: handoverManager}); err != nil {
			return err
		}
	}
	return nil
}

// lookup returns the value at path, or null, looking through secrets.
func lookup(properties resource.PropertyMap, path ...string) resource.PropertyValue {
	value := resource.NewProperty(properties)
	for _, key := range path {
		if !value.IsObject() {
			return resource.NewNullProperty()
		}
		value = value.ObjectValue()[resource.PropertyKey(key)]
		for value.IsSecret() {
			value = value.SecretValue().Element
		}
	}
	return value
}

func text(properties resource.PropertyMap, path ...string) string {
	value, _ := lookup(properties, path...).V.(string)
	return value
}
