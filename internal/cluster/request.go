package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Request is a GET, unless Objects made it. Without a Resource it asks what the group version serves.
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

func (r Request) toHTTP(ctx context.Context, base *url.URL) (*http.Request, error) {
	var body bytes.Buffer
	if r.body != nil {
		if err := json.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, err
		}
	}
	address := base.JoinPath(r.path()...)
	address.RawQuery = r.Query.Encode()
	request, err := http.NewRequestWithContext(ctx, r.method, address.String(), &body)
	if err == nil {
		request.Header = http.Header{"Accept": {"application/json, */*"}, "Content-Type": {cmp.Or(string(r.patch), "application/json")}}
	}
	return request, err
}

func (r Request) path() []string {
	path := []string{"apis", r.Resource.Group, r.Resource.Version}
	if r.Resource.Group == "" {
		path[0] = "api"
	}
	if r.Namespace != "" {
		path = append(path, "namespaces", r.Namespace)
	}
	path = append(path, r.Resource.Resource, r.Name, r.Subresource)
	for i := range path {
		path[i] = url.PathEscape(path[i])
	}
	return slices.DeleteFunc(path, func(segment string) bool { return segment == "" })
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
