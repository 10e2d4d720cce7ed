package api

import (
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Request is one GET. Without a Resource it asks what the group version serves.
type Request struct {
	Resource    schema.GroupVersionResource
	Namespace   string
	Name        string
	Subresource string
	Query       url.Values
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
