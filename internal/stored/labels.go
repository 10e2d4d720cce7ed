package stored

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// AppLabel is the one key of the default selector.
	AppLabel = "app"
	// MonopodLabel says whether a Deployment holds several services.
	MonopodLabel = "servicedeploy/monopod"
	// NameLabel holds the name that the program gives a service, Secret or ConfigMap.
	NameLabel = "app.kubernetes.io/name"
	// ManagedByLabel has the value Library on every object that the library makes.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	Library        = "pulumi-servicedeploy"
	// ReleaseLabel is on a canary and on the Jobs of a release, and holds the UID of the record that owns them.
	ReleaseLabel = "servicedeploy/release"
	// CanaryLabel is the one key of a canary's selector. Its value is new each time.
	CanaryLabel = "servicedeploy/canary"
	// MetricsLabel names the service on the Service that its ServiceMonitor selects.
	MetricsLabel = "servicedeploy/metrics"
	// CheckLabel names the service on the pod of a command check, so that its NetworkPolicy admits that.
	CheckLabel = "servicedeploy/check"

	memberPrefix = "member.servicedeploy/"
)

// Selector is the default selector of the named workload.
func Selector(name string) map[string]string { return map[string]string{AppLabel: name} }

// ObjectLabels returns the labels of a selector that its workload gets too. ManagedByLabel is left out, since the library sets that.
func ObjectLabels(selector map[string]string) map[string]string {
	labels := maps.Clone(selector)
	delete(labels, ManagedByLabel)
	return labels
}

// MemberLabel selects the pods that run the named service, whatever its kind and in a monopod too.
func MemberLabel(name string) map[string]string {
	return map[string]string{memberPrefix + name: "true"}
}

// HasMember reports whether labels, or a selector, name a service of the library.
func HasMember(labels map[string]string) bool { return ShareMember(labels, labels) }

// WithoutMembers returns a copy of labels that names no service of the library.
func WithoutMembers(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, memberPrefix) })
	return labels
}

// LibraryLabel reports whether key is in one of the library's own domains.
func LibraryLabel(key string) bool {
	return strings.HasPrefix(key, "servicedeploy/") || strings.HasPrefix(key, memberPrefix)
}

// ShareMember reports whether pods with these labels run a service in common.
func ShareMember(a, b map[string]string) bool {
	for key := range a {
		if strings.HasPrefix(key, memberPrefix) && b[key] != "" {
			return true
		}
	}
	return false
}

// RecommendedLabels returns Kubernetes' recommended labels for the named object.
func RecommendedLabels(name string) map[string]string {
	set := map[string]string{ManagedByLabel: Library}
	if len(validation.IsValidLabelValue(name)) == 0 {
		set[NameLabel] = name
		set["app.kubernetes.io/instance"] = name
	}
	return set
}

// ReservedLabel reports whether the library selects by key, unless a service has a selector of its own.
func ReservedLabel(key string) bool {
	return key == AppLabel || key == MonopodLabel || strings.HasPrefix(key, memberPrefix)
}

// WithoutReserved returns a copy of labels that nothing of the library selects.
func WithoutReserved(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return ReservedLabel(key) })
	return labels
}
