package importer

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// toolLabels say which tool has deployed an object. They go, unless something selects by them.
var toolLabels = []string{stored.ManagedByLabel, "helm.sh/chart"}

// keepSelectedLabels finds the toolLabels that a selector names, and gives them back to the Services if it is a monitor's.
func (a *application) keepSelectedLabels() {
	monitored := map[string]bool{}
	for _, o := range a.Objects {
		for _, key := range toolLabels {
			if selects(o.Object["spec"], key) {
				a.selectedBy[key], monitored[key] = true, monitored[key] || strings.HasSuffix(o.GetKind(), "Monitor")
			}
		}
	}
	for _, o := range a.Objects {
		for key, is := range monitored {
			if value := o.FormerLabels[key]; is && value != "" && o.Is("v1", "Service") {
				o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{key: value}))
				a.Notef(o, "It keeps the label %s all the same, since a monitor selects by that.", key)
			}
		}
	}
}

// selects reports whether a field of the tree whose name ends in "selector" mentions a label.
func selects(tree any, label string) (found bool) {
	manifest.WalkMaps(tree, func(fields map[string]any) {
		for name, field := range fields {
			if strings.HasSuffix(strings.ToLower(name), "selector") {
				manifest.Walk(field, "", func(key, text string) { found = found || key == label || text == label })
			}
		}
	})
	return found
}

// isShared reports whether a Service also leads to the pods of another workload.
func (s *service) isShared(service *corev1.Service) bool {
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	return slices.ContainsFunc(s.app.workloads, func(other *input) bool {
		return other != s.workload && other.mayBeIn(service.Namespace) && selector.Matches(labels.Set(podOf(other.typed).Labels))
	})
}

// checkSelection refuses labels that would put the pods into another Service, or take them out of one.
func (s *service) checkSelection(got, want labels.Set) error {
	for _, in := range s.app.byNamespace[s.workload.namespace] {
		if service, is := in.typed.(*corev1.Service); is {
			if selector := labels.ValidatedSetSelector(service.Spec.Selector); selector.Matches(got) != selector.Matches(want) {
				return fmt.Errorf("the library's labels would change whether %s selects the pods", in)
			}
		}
	}
	return nil
}
