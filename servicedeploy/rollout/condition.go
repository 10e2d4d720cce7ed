package rollout

import (
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
)

// Condition identifies a condition on any object.
type Condition struct {
	// APIVersion, Kind and Name are required. Namespace is too, unless the kind
	// is cluster-scoped.
	APIVersion string
	Kind       string
	Namespace  string
	Name       string

	// UID, when set, fails the wait on another object of the same name, and
	// on a missing object. Without it, the object is waited for.
	UID types.UID

	// Generation, when set, is the oldest metadata.generation that is judged.
	Generation int64

	// Type is the condition's type, such as "Ready". It is required.
	Type string

	// Status is the status to wait for. The default is True.
	Status metav1.ConditionStatus

	// TrustUnknownGeneration accepts the condition from a controller that sets
	// no observedGeneration, although it may describe an older spec. By default
	// such a condition counts only until the spec is first changed.
	TrustUnknownGeneration bool
}

func (c Condition) validate() error {
	badSegment := func(s string) bool { return s == "" || s == "." || s == ".." || strings.ContainsAny(s, "/%") }
	gv, err := schema.ParseGroupVersion(c.APIVersion)
	statuses := []metav1.ConditionStatus{"", metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown}
	return errors.Join(
		invalid.If(err != nil || badSegment(gv.Version) || gv.Group != "" && badSegment(gv.Group),
			`set Condition.APIVersion to the like of "v1" or "cert-manager.io/v1", not %q`, c.APIVersion),
		invalid.If(c.Kind == "", "set Condition.Kind to the object's kind"),
		invalid.If(c.Namespace != "" && len(validation.IsDNS1123Label(c.Namespace)) > 0,
			"set Condition.Namespace to the name of the object's namespace, not %q", c.Namespace),
		invalid.If(badSegment(c.Name), "set Condition.Name to the object's name, not %q", c.Name),
		invalid.If(c.Generation < 0, "set Condition.Generation to zero or more, not %d", c.Generation),
		invalid.If(c.Type == "", `set Condition.Type to the condition to wait for, such as "Ready"`),
		invalid.If(!slices.Contains(statuses, c.Status), "set Condition.Status to True, False or Unknown, not %q", c.Status))
}
