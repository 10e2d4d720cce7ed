package configref

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// AddLabels adds labels, except those by which the library finds its versions.
func (d *Draft) AddLabels(labels pulumi.StringMap) {
	const call = "WithLabels"
	d.Labels = d.added(call, d.Labels, labels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		d.Problems.Check(call, "label key", key, validation.IsQualifiedName(key))
		if text, plain := outputs.Plain(labels[key]); plain {
			d.Problems.Check(call, "label value", text, validation.IsValidLabelValue(text))
		}
	}
}

// AddAnnotations adds annotations, except those of the library.
func (d *Draft) AddAnnotations(annotations pulumi.StringMap) {
	const call = "WithAnnotations"
	d.Annotations = d.added(call, d.Annotations, annotations)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		d.Problems.Check(call, "annotation key", key, validation.IsQualifiedName(strings.ToLower(key)))
	}
}

// added returns the earlier entries with more. Neither labels nor annotations may hold a secret.
func (d *Draft) added(call string, earlier, more pulumi.StringMap) pulumi.StringMap {
	all, table := pulumi.StringMap{}, outputs.Table{}
	maps.Copy(all, earlier)
	for _, key := range slices.Sorted(maps.Keys(more)) {
		if stored.LibraryLabel(key) || key == stored.ManagedByLabel || key == stored.AutoNamed {
			d.Problems.Addf(call, "the library relies on %q; remove it", key)
		} else if text, ok := table.PublicText(&d.Problems, call+" "+key, more[key]); ok {
			all[key] = table.Input(text)
		}
	}
	return all
}

// commonLabels are the library's labels, without those that the user has set. Every version has them, so a list by them finds all.
func (d *Draft) commonLabels() map[string]string {
	labels := stored.RecommendedLabels(d.Name)
	maps.DeleteFunc(labels, func(key, _ string) bool { return d.Labels[key] != nil })
	return labels
}
