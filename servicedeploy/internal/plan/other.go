package plan

import (
	"maps"
	"regexp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// Other is an object of any kind, from WithObject.
type Other struct {
	APIVersion, Kind, Name string
	Annotations            map[string]string
	Fields                 pulumi.Map
	BeforeWorkload         bool
	Condition              string
}

var (
	apiVersionPattern = regexp.MustCompile(`^(v1|[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z][a-z0-9]*)$`)
	kindPattern       = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
)

func (Other) phase() phase   { return afterPod }
func (o Other) name() string { return o.Kind + "/" + o.Name }

func (o Other) attach(r *renderer) {
	const call = "WithObject"
	if !apiVersionPattern.MatchString(o.APIVersion) || !kindPattern.MatchString(o.Kind) {
		r.problems.Addf(call, "%q and %q are not an APIVersion and a Kind; "+
			"write them as in \"keda.sh/v1alpha1\" and \"ScaledObject\"", o.APIVersion, o.Kind)
	}
	if o.APIVersion == "v1" && o.Kind == "Secret" {
		r.problems.Addf(call, "the gate could not mask the values of this Secret; make it with package secrets")
	}
	for _, field := range slices.Sorted(maps.Keys(o.Fields)) {
		if slices.Contains([]string{"apiVersion", "kind", "metadata"}, field) {
			r.problems.Addf(call, "the library sets %q; remove it from Fields", field)
		} else if outputs.IsNil(o.Fields[field]) {
			r.problems.Addf(call, "the field %q is nil; give it a value, or leave it out", field)
		}
	}
	pod.CheckAnnotations(&r.problems, call, o.Annotations)
	suffix := r.suffix(call, o.Name)
	object := Object{Suffix: suffix, Stage: Prerequisite, Condition: o.Condition, Construct: custom, Value: &Custom{
		APIVersion: o.APIVersion, Kind: o.Kind, Metadata: r.suffixedMetadata(suffix, o.Annotations), Fields: o.Fields,
	}}
	if !o.BeforeWorkload {
		object.Stage, object.After = Companion, []string{WorkloadKey}
	}
	r.addExtra(object)
}
