package cluster

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Request is a read. Only Objects can make one that writes.
// If Resource has no plural name, it asks which resources that group and version serve.
type Request struct {
	Resource    schema.GroupVersionResource
	Namespace   string
	Name        string
	Subresource string
	Query       url.Values

	method string
	body   any
	patch  types.PatchType
}

func (r Request) build(client *rest.RESTClient) (*rest.Request, error) {
	root := "apis"
	if r.Resource.Group == "" {
		root = "api"
	}
	request := client.Verb(cmp.Or(r.method, http.MethodGet)).MaxRetries(0).AbsPath(root, r.Resource.Group, r.Resource.Version).
		NamespaceIfScoped(r.Namespace, r.Namespace != "").Resource(r.Resource.Resource).SubResource(r.Subresource)
	if r.Name != "" {
		request.Name(r.Name)
	}
	for key := range r.Query {
		request.Param(key, r.Query.Get(key))
	}
	if r.body != nil {
		body, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		request.Body(body).SetHeader("Content-Type", cmp.Or(string(r.patch), "application/json"))
	}
	return request, request.Error()
}

// String names the request as the RBAC permission that it needs.
func (r Request) String() string {
	if r.Resource.Resource == "" {
		return "discover " + r.Resource.GroupVersion().String()
	}
	verb := "list"
	switch {
	case r.method == http.MethodPost:
		verb = "create"
	case r.method != "":
		verb = strings.ToLower(r.method)
	case r.Name != "":
		verb = "get"
	case r.Query.Has("watch"):
		verb = "watch"
	}
	text := verb + " " + r.Resource.GroupResource().String()
	if r.Subresource != "" {
		text += "/" + r.Subresource
	}
	if r.Namespace != "" {
		text += " in namespace " + r.Namespace
	}
	return text
}
