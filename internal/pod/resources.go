package pod

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// Resources are a container's requests and limits. An empty field is not set.
type Resources struct {
	CPURequest, CPULimit, MemoryRequest, MemoryLimit string
	EphemeralStorageRequest, EphemeralStorageLimit   string
	GPUs                                             int
}

const gpu corev1.ResourceName = "nvidia.com/gpu"

// quantityPattern is narrower than Kubernetes' grammar: huge exponents take minutes to compare.
var quantityPattern = regexp.MustCompile(`^(\d{1,18}(\.\d{1,9})?|\.\d{1,9})([mkMGTP]|[KMGTP]i|e\d{1,2})?$`)

func parseQuantity(text string) (resource.Quantity, bool) {
	if !quantityPattern.MatchString(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil && quantity.Cmp(resource.MustParse("1Ei")) < 0
}

// canonical drops the spelling that ParseQuantity remembers, so that the quantity prints as the
// API server will store it and a refresh shows no change.
func canonical(quantity resource.Quantity) resource.Quantity {
	quantity.Add(resource.Quantity{})
	return quantity
}

// roundResources rounds what edits set up to thousandths, as the API server does.
func roundResources(spec *corev1.PodSpec) {
	lists := []corev1.ResourceList{spec.Overhead}
	if spec.Resources != nil {
		lists = append(lists, spec.Resources.Requests, spec.Resources.Limits)
	}
	for _, container := range Containers(spec) {
		lists = append(lists, container.Resources.Requests, container.Resources.Limits)
	}
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = canonical(quantity)
		}
	}
}

// Bytes parses an amount of memory or storage.
func Bytes(problems *problem.List, call, field, text string) (resource.Quantity, bool) {
	quantity, ok := parseQuantity(text)
	switch {
	case !ok:
		problems.Addf(call, "%s %q is not a quantity; write it like \"512Mi\" or \"2Gi\"", field, text)
	case strings.HasSuffix(text, "m"):
		problems.Addf(call, "%s %q is in thousandths of a byte; write \"%sMi\"", field, text, strings.TrimSuffix(text, "m"))
	case quantity.Cmp(resource.MustParse("1M")) < 0:
		problems.Addf(call, "%s %q is under a megabyte; give it a unit, as in \"512Mi\"", field, text)
	default:
		return *resource.NewQuantity(quantity.Value(), quantity.Format), true
	}
	return quantity, false
}

func cores(problems *problem.List, call, field, text string) (resource.Quantity, bool) {
	quantity, ok := parseQuantity(text)
	const moreThanAnyNode = 10_000
	switch {
	case !ok || quantity.CmpInt64(moreThanAnyNode) > 0 || strings.HasSuffix(text, "i"):
		problems.Addf(call, "%s %q is not an amount of CPU; write it like \"250m\" or \"2\"", field, text)
	case !quantity.Equal(*resource.NewMilliQuantity(quantity.MilliValue(), resource.DecimalSI)):
		problems.Addf(call, "%s %q is finer than a thousandth of a core; write whole thousandths, as in \"250m\"", field, text)
	default:
		return canonical(quantity), true
	}
	return quantity, false
}

func (r Resources) render(problems *problem.List) corev1.ResourceRequirements {
	var rendered corev1.ResourceRequirements
	if r.GPUs != 0 {
		count := int64(Count(problems, "WithResources: GPUs", r.GPUs, 1))
		rendered.Limits = corev1.ResourceList{gpu: *resource.NewQuantity(count, resource.DecimalSI)}
	}
	for _, setting := range []struct {
		field, text string
		list        *corev1.ResourceList
		name        corev1.ResourceName
		parse       func(*problem.List, string, string, string) (resource.Quantity, bool)
	}{
		{"CPURequest", r.CPURequest, &rendered.Requests, corev1.ResourceCPU, cores},
		{"CPULimit", r.CPULimit, &rendered.Limits, corev1.ResourceCPU, cores},
		{"MemoryRequest", r.MemoryRequest, &rendered.Requests, corev1.ResourceMemory, Bytes},
		{"MemoryLimit", r.MemoryLimit, &rendered.Limits, corev1.ResourceMemory, Bytes},
		{"EphemeralStorageRequest", r.EphemeralStorageRequest, &rendered.Requests, corev1.ResourceEphemeralStorage, Bytes},
		{"EphemeralStorageLimit", r.EphemeralStorageLimit, &rendered.Limits, corev1.ResourceEphemeralStorage, Bytes},
	} {
		if setting.text == "" {
			continue
		}
		if quantity, ok := setting.parse(problems, "WithResources", setting.field, setting.text); ok {
			if *setting.list == nil {
				*setting.list = corev1.ResourceList{}
			}
			(*setting.list)[setting.name] = quantity
		}
	}
	return rendered
}
