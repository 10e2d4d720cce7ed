package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
)

// unread are the resources that only record what happens in a cluster, and Secrets, whose values must stay there.
var unread = []string{"secrets", "events", "events.events.k8s.io", "leases.coordination.k8s.io"}

// Release is a Helm release.
type Release struct{ Namespace, Name string }

func (r Release) String() string { return "Helm release " + r.Name }

func releaseOf(object unstructured.Unstructured) Release {
	annotations := object.GetAnnotations()
	return Release{cmp.Or(annotations["meta.helm.sh/release-namespace"], object.GetNamespace()), annotations["meta.helm.sh/release-name"]}
}

// ReadNamespace reads the objects of a namespace that match a label selector, and what its Helm releases made outside it.
func ReadNamespace(
	ctx context.Context, served discovery.DiscoveryInterface, client dynamic.Interface, namespace, selector string,
) (*Set, error) {
	set := &Set{Live: true}
	namespaced, clusterWide, err := set.resources(served)
	if err != nil {
		return nil, err
	}
	list := func(resources []schema.GroupVersionResource, namespace, selector string) (all []unstructured.Unstructured, _ error) {
		for _, resource := range resources {
			list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
			if apierrors.IsForbidden(err) {
				set.Notef(resource.GroupResource(), "Not read: you may not list these, so the program has none of them.")
			} else if err != nil {
				return nil, fmt.Errorf("cannot list %s: %w", resource.GroupResource(), err)
			} else {
				all = append(all, list.Items...)
			}
		}
		return all, nil
	}
	found, err := list(namespaced, namespace, selector)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, claimsOfPods(found))
	if err := set.addLive(found, namespace); err != nil || len(set.Releases) == 0 {
		return set, err
	}
	found, err = list(clusterWide, "", "app.kubernetes.io/managed-by=Helm")
	if err != nil {
		return nil, err
	}
	ofOthers := func(item unstructured.Unstructured) bool { return !slices.Contains(set.Releases, releaseOf(item)) }
	return set, set.addLive(slices.DeleteFunc(found, ofOthers), namespace)
}

// resources returns those that a program could deploy.
func (s *Set) resources(served discovery.DiscoveryInterface) (namespaced, clusterWide []schema.GroupVersionResource, _ error) {
	lists, err := discovery.ServerPreferredResources(served)
	if partly, is := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); is {
		for group := range partly.Groups {
			s.Notef(group, "Not read: the cluster does not answer for this API.")
		}
	} else if err != nil {
		return nil, nil, err
	}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create", "patch"}}, lists) {
		version, _ := schema.ParseGroupVersion(group.GroupVersion) // The server wrote it.
		for _, kind := range group.APIResources {
			if resource := version.WithResource(kind.Name); !kind.Namespaced {
				clusterWide = append(clusterWide, resource)
			} else if !slices.Contains(unread, resource.GroupResource().String()) {
				namespaced = append(namespaced, resource)
			}
		}
	}
	return namespaced, clusterWide, nil
}

// addLive adds objects in a fixed order, and the releases of those that the program gets.
func (s *Set) addLive(items []unstructured.Unstructured, namespace string) error {
	slices.SortFunc(items, func(a, b unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetKind(), b.GetKind()))
	})
	for _, item := range items {
		release, before := releaseOf(item), len(s.Objects)
		if err := s.add(item.Object, "namespace "+namespace); err != nil {
			return err
		}
		if len(s.Objects) > before && release.Name != "" && !slices.Contains(s.Releases, release) {
			s.Releases = append(s.Releases, release)
		}
	}
	return nil
}

var ordinal = regexp.MustCompile(`-\d+$`)

// claimsOfPods returns a test for the claims that a StatefulSet among objects has made. They have no owner to show it.
func claimsOfPods(objects []unstructured.Unstructured) func(unstructured.Unstructured) bool {
	prefixes := map[string]bool{}
	for _, object := range objects {
		templates, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "volumeClaimTemplates")
		Walk(templates, "", func(key, text string) {
			if key == "name" {
				prefixes[text+"-"+object.GetName()+"-"] = true
			}
		})
	}
	return func(o unstructured.Unstructured) bool {
		return o.GetKind() == "PersistentVolumeClaim" && prefixes[ordinal.ReplaceAllString(o.GetName(), "-")]
	}
}
