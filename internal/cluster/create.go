package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// randomLength is that of the end of a generated name.
const randomLength = 5

// Create makes one object, however often it has to ask. It needs the permission to list, for when an answer is lost.
func (o Objects[T]) Create(ctx context.Context, object *T, manager string) (*T, error) {
	body, err := recognizable(object)
	if err != nil {
		return nil, err
	}
	created := new(T)
	request := Request{method: http.MethodPost, body: body.Object, Query: url.Values{"fieldManager": {manager}}}
	repeated, err := o.exchange(ctx, request, created)
	switch {
	case err == nil:
		return created, nil
	case !repeated || body.GetName() == "":
		return nil, err
	}
	// An earlier attempt may have made it. The repeat is then refused for its name, or by a quota.
	var list struct{ Items []map[string]any }
	query := url.Values{"labelSelector": {""}, "fieldSelector": {Named(body.GetName()).Fields}}
	if _, failure := o.exchange(ctx, Request{Query: query}, &list); failure != nil {
		return nil, failure
	}
	for _, item := range list.Items {
		found := unstructured.Unstructured{Object: item}
		if found.GetAnnotations()[stored.RequestAnnotation] == body.GetAnnotations()[stored.RequestAnnotation] {
			found.SetGroupVersionKind(body.GroupVersionKind()) // The items of a list do not carry their kind.
			return created, convert(item, created)
		}
	}
	return nil, err
}

// recognizable gives an object a name and a mark, so that a second create cannot add another one, and the first
// can be found. One that asks for no name, such as an access review, is not stored.
func recognizable(object any) (*unstructured.Unstructured, error) {
	body := &unstructured.Unstructured{}
	err := convert(object, &body.Object)
	if prefix := body.GetGenerateName(); prefix != "" && body.GetName() == "" {
		// As the API server does it, so that the name fits a label.
		body.SetName(prefix[:min(len(prefix), validation.DNS1123LabelMaxLength-randomLength)] + rand.String(randomLength))
	}
	if body.GetName() != "" {
		body.SetAnnotations(labels.Merge(body.GetAnnotations(), labels.Set{stored.RequestAnnotation: rand.String(16)}))
	}
	return body, err
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
