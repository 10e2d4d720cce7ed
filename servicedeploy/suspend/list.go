package suspend

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
)

// listAs returns the objects that match a label selector.
func listAs[T any](ctx context.Context, resource dynamic.ResourceInterface, selector string) ([]T, error) {
	found, err := resource.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	items := make([]T, len(found.Items))
	for i := range items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Items[i].Object, &items[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}
