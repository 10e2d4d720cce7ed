// Package manifest reads Kubernetes objects from files or from a namespace. What it returns has no field
// that a server sets, and no value of a Secret.
package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is one Kubernetes object.
type Object struct {
	unstructured.Unstructured
	// Source says where it is from, as in "web.yaml:12".
	Source string
	// FormerLabels also has those that were removed, because a deployment tool had set them.
	FormerLabels map[string]string
}

// String names the object as kubectl does, after its namespace if it has one.
func (o *Object) String() string {
	return strings.TrimPrefix(o.GetNamespace()+"/", "/") + strings.ToLower(o.GetKind()) + "/" + o.GetName()
}

// Is reports whether the object is of that API version and kind.
func (o *Object) Is(apiVersion, kind string) bool {
	return o.GetKind() == kind && o.GetAPIVersion() == apiVersion
}

// Text returns the string at path, or "".
func (o *Object) Text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

// Note is one way in which the program differs from an object of the input.
type Note struct{ Object, Text string }

// Set is the input of an import.
type Set struct {
	Objects []*Object
	Notes   []Note
	// Live says that the objects run already.
	Live bool
	// Releases are the Helm releases that live objects belong to.
	Releases []Release

	sources map[string]string
}

// Notef records a difference.
func (s *Set) Notef(object fmt.Stringer, format string, args ...any) {
	s.Notes = append(s.Notes, Note{object.String(), fmt.Sprintf(format, args...)})
}

// add checks and cleans a document, which may be a list.
func (s *Set) add(document any, source string) error {
	fields, isObject := document.(map[string]any)
	if items, isArray := document.([]any); isArray {
		fields, isObject = map[string]any{"kind": "List", "items": items}, true
	}
	o := &Object{Unstructured: unstructured.Unstructured{Object: fields}, Source: source}
	if _, has := fields["items"]; has && strings.HasSuffix(o.GetKind(), "List") {
		return s.addItems(o)
	}
	switch {
	case document == nil || isObject && len(fields) == 0:
		return nil
	case o.GetAPIVersion() == "" || o.GetKind() == "":
		return fmt.Errorf("%s: this is not a Kubernetes object, since it lacks an apiVersion or a kind; leave it out", source)
	case strings.HasPrefix(o.GetAPIVersion(), "kustomize.config.k8s.io/"):
		return fmt.Errorf("%s: %w", source, errKustomize)
	}
	if why := s.reasonToSkip(o); why != nil {
		if *why != "" {
			s.Notef(o, "Left out: %s", *why)
		}
		return nil
	}
	if err := s.check(o); err != nil {
		return fmt.Errorf("%s: %s: %w", source, o, err)
	}
	s.Objects = append(s.Objects, o)
	if err := s.clean(o); err != nil {
		return fmt.Errorf("%s: %s: %w", source, o, err)
	}
	return nil
}

func (s *Set) addItems(list *Object) error {
	items, ok := list.Object["items"].([]any)
	if !ok && list.Object["items"] != nil {
		return fmt.Errorf("%s: the items of this %s are not a list", list.Source, list.GetKind())
	}
	for i, item := range items {
		// The items of a list from the API server do not say what they are.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		if err := s.add(item, fmt.Sprintf("%s, item %d", list.Source, i+1)); err != nil {
			return err
		}
	}
	return nil
}

var (
	typePattern = regexp.MustCompile(`^([a-z0-9.-]+/)?[a-z0-9]+ [A-Z][A-Za-z0-9]*$`)
	// No name or image holds a placeholder. Other text may, such as an alert's template, so there only Helm's own count.
	placeholder = regexp.MustCompile(`\{\{|\$[{(]?[A-Za-z_]`)
	helmAction  = regexp.MustCompile(`\{\{-?\s*(\$?\.(Values|Release|Chart)\.|include ")`)
)

func (s *Set) check(o *Object) error {
	if !typePattern.MatchString(o.GetAPIVersion() + " " + o.GetKind()) {
		return fmt.Errorf("%q and %q are not an apiVersion and a kind", o.GetAPIVersion(), o.GetKind())
	}
	// Otherwise it would pass for another kind, and keep its values.
	if strings.EqualFold(o.GetKind(), "Secret") && !o.Is("v1", "Secret") && !strings.Contains(o.GroupVersionKind().Group, ".") {
		return errors.New("a Secret has the apiVersion v1 and the kind Secret; correct them")
	}
	if o.GetName() == "" {
		return errors.New("it has no metadata.name, which a program needs to find it again; give it one")
	}
	if instead, is := removed(o); is {
		return fmt.Errorf("Kubernetes has removed %s %s; %s", o.GetAPIVersion(), o.GetKind(), instead) //nolint:staticcheck // It is a name.
	}
	if err := checkMetadata(o); err != nil {
		return err
	}
	var unrendered string
	if _, runs := o.Object["spec"]; runs && !s.Live && slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, o.GetAPIVersion()) {
		Walk(o.Object, "", func(key, text string) {
			if key == "image" && placeholder.MatchString(text) || helmAction.MatchString(text) {
				unrendered = key
			}
		})
	}
	if !s.Live && placeholder.MatchString(o.GetName()+" "+o.GetNamespace()) {
		unrendered = "metadata"
	}
	if unrendered != "" {
		return fmt.Errorf("in %s, %w", unrendered, errTemplate)
	}
	id := o.GroupVersionKind().Group + " " + o.String()
	if first, twice := s.sources[id]; twice {
		return fmt.Errorf("it is also at %s; remove one of the two", first)
	}
	if s.sources == nil {
		s.sources = map[string]string{}
	}
	s.sources[id] = o.Source
	return nil
}

// checkMetadata refuses what the API server would, and the getters of an Unstructured would silently drop.
func checkMetadata(o *Object) error {
	for _, field := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", field)
		entries, isMap := value.(map[string]any)
		if value != nil && !isMap {
			return fmt.Errorf("metadata.%s is not a map", field)
		}
		for key, entry := range entries {
			if entry == nil {
				entries[key] = ""
			} else if _, isText := entry.(string); !isText {
				return fmt.Errorf("in metadata.%s, the value of %q is not text; put it in quotes", field, key)
			}
		}
	}
	if value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "namespace"); value != nil && value != o.GetNamespace() {
		return errors.New("metadata.namespace is not text; put it in quotes")
	}
	return nil
}

// Walk calls visit with each string in a tree, and the key that it is under.
func Walk(tree any, key string, visit func(key, text string)) {
	switch node := tree.(type) {
	case string:
		visit(key, node)
	case []any:
		for _, item := range node {
			Walk(item, key, visit)
		}
	case map[string]any:
		for key, entry := range node {
			Walk(entry, key, visit)
		}
	}
}

// WalkMaps calls visit with each map in a tree, the tree itself included.
func WalkMaps(tree any, visit func(fields map[string]any)) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			WalkMaps(item, visit)
		}
	case map[string]any:
		visit(node)
		for _, entry := range node {
			WalkMaps(entry, visit)
		}
	}
}

// successors maps the API versions that Kubernetes no longer serves to those that took their place.
var successors = map[string]string{
	"extensions/v1beta1": "apps/v1 or networking.k8s.io/v1", "apps/v1beta1": "apps/v1", "apps/v1beta2": "apps/v1",
	"batch/v1beta1": "batch/v1", "batch/v2alpha1": "batch/v1", "policy/v1beta1": "policy/v1",
	"autoscaling/v2beta1": "autoscaling/v2", "autoscaling/v2beta2": "autoscaling/v2",
}

// removedBetas are the kinds that have left v1beta1 or v1alpha1 of their group for v1. Other kinds may still be there.
var removedBetas = strings.Fields(`Ingress IngressClass Role RoleBinding ClusterRole ClusterRoleBinding CustomResourceDefinition APIService
	MutatingWebhookConfiguration ValidatingWebhookConfiguration PriorityClass StorageClass CSIDriver RuntimeClass EndpointSlice`)

func removed(o *Object) (instead string, _ bool) {
	kind := o.GroupVersionKind()
	successor := successors[o.GetAPIVersion()]
	if strings.HasSuffix(kind.Group, ".k8s.io") && kind.Version != "v1" && slices.Contains(removedBetas, kind.Kind) {
		successor = kind.Group + "/v1"
	}
	if kind.Kind == "PodSecurityPolicy" {
		return "leave it out, and use Pod Security admission", successor != ""
	}
	return "convert it to " + successor, successor != ""
}
