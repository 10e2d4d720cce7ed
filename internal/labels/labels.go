// Package labels names the labels and annotations that the library writes. Users' clusters and
// state hold them, so none may ever change.
package labels

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// App is the one key of every Deployment's selector.
	App = "app"
	// Monopod says whether a Deployment holds several services.
	Monopod = "servicedeploy/monopod"
	// Autoscaled marks a Deployment whose replica count belongs to its autoscaler.
	Autoscaled = "servicedeploy/autoscaled"
	// Trigger carries a Job's re-run trigger on its pod template.
	Trigger = "servicedeploy/trigger"
	// Owner names the stack and component that made a Job, which its versions have in common.
	Owner = "servicedeploy/owner"
	// Attempt counts how often a Job was made again with no change. It is absent on the first.
	Attempt = "servicedeploy/attempt"

	// ManagedBy has the value Library on every object that the library makes.
	ManagedBy = "app.kubernetes.io/managed-by"
	Library   = "pulumi-servicedeploy"
	// Name holds the name of the service, Secret or ConfigMap in the program.
	Name = "app.kubernetes.io/name"

	// ClaimManager is the field manager of claims.
	ClaimManager = "pulumi-servicedeploy"
	// ClaimOwnerSuffix follows a claim's name in that of the ConfigMap that may own it.
	ClaimOwnerSuffix = "-claim-owner"

	memberPrefix = "member.servicedeploy/"
)

// Annotations that Pulumi's Kubernetes provider reads.
const (
	WaitFor        = "pulumi.com/waitFor"
	SkipAwait      = "pulumi.com/skipAwait"
	PatchForce     = "pulumi.com/patchForce"
	FieldManager   = "pulumi.com/patchFieldManager"
	ReplaceUnready = "pulumi.com/replaceUnready"
	AutoNamed      = "pulumi.com/autonamed"

	// Exists is a WaitFor value that holds at once. Jobs of format 1 have it without SkipAwait.
	Exists = "jsonpath={.metadata.uid}"
)

// Selector selects the pods of the named Deployment.
func Selector(name string) map[string]string { return map[string]string{App: name} }

// Member selects the pods that run the named service, whatever its kind and in a monopod too.
func Member(name string) map[string]string { return map[string]string{memberPrefix + name: "true"} }

// Recommended returns Kubernetes' recommended labels for the named object.
func Recommended(name string) map[string]string {
	set := map[string]string{ManagedBy: Library}
	if len(validation.IsValidLabelValue(name)) == 0 {
		set[Name] = name
		set["app.kubernetes.io/instance"] = name
	}
	return set
}

// Reserved reports whether the library selects by key, so that users may not set it.
func Reserved(key string) bool {
	return key == App || key == Monopod || strings.HasPrefix(key, memberPrefix)
}
