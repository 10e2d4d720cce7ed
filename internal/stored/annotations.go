package stored

import "strings"

// The library's own annotations. Those of syncing are in packages syncspec and syncstatus.
const (
	// AutoscaledAnnotation marks a workload whose replica count belongs to its autoscaler.
	AutoscaledAnnotation = "servicedeploy/autoscaled"
	// TriggerAnnotation carries a Job's re-run trigger on its pod template.
	TriggerAnnotation = "servicedeploy/trigger"
	// SettingsAnnotation, on a Job's pod template, is a digest of its less common settings, so that a change runs it again.
	SettingsAnnotation = "servicedeploy/settings"
	// FixedAnnotation is a digest of the fields that a StatefulSet cannot change. Pulumi ignores those, and sees this.
	FixedAnnotation = "servicedeploy/fixed"
	// SizesAnnotation maps the names of a StatefulSet's claim templates to the sizes of their claims, as JSON.
	SizesAnnotation = "servicedeploy/sizes"
	// OwnerAnnotation names the stack and component that made a workload. A Job has it, and so does any other that
	// mounts a claim or has a generated name.
	OwnerAnnotation = "servicedeploy/owner"
	// AttemptAnnotation counts how often a Job was made again with no change. It is absent on the first.
	AttemptAnnotation = "servicedeploy/attempt"
	// RolledBackAnnotation is on an object that a release has changed since Pulumi wrote it. It maps the paths of the
	// changed fields to what Pulumi wrote there, as JSON. In format 2 it is "true".
	RolledBackAnnotation = "servicedeploy/rolled-back"
	// GuardedAnnotation is "true" on a workload with a rollback, on the Role and the NetworkPolicy of one with a canary or a
	// rollback, and on the Services, the routes and the autoscaler of one whose canary has steps. A program that drops those
	// calls thereby writes them again, which ends what a failed release did to them.
	GuardedAnnotation = "servicedeploy/guarded"
	// BeforeAnnotation has the earlier rules of such an object, in the form of RolledBackAnnotation, until a release passes.
	BeforeAnnotation = "servicedeploy/before"
	// EmptiedAnnotation is "true" on a workload that an update has left with no pod, until a release of it passes.
	EmptiedAnnotation = "servicedeploy/emptied"
	// SuspendedReplicasAnnotation holds, in decimal, the count from before package suspend took the workload
	// to zero. It is stale on a workload that has replicas, and "0" on one that was at zero already.
	SuspendedReplicasAnnotation = "servicedeploy/suspended-replicas"
	// SuspendedAnnotation is "true" on a CronJob that package suspend paused.
	SuspendedAnnotation = "servicedeploy/suspended"
	// AdoptingAnnotation is "true" on an object of another tool's, from the start of a takeover until Pulumi has written it.
	AdoptingAnnotation = "servicedeploy/adopting"
	// RequestAnnotation has a random value on an object that the library creates itself, such as a canary. If the answer
	// to the create is lost, it tells that object from another one with the same name.
	RequestAnnotation = "servicedeploy/request"
	// FirstUIDAnnotation is on a Job that the gate made again after a disruption. It has the UID of the one that Pulumi created.
	FirstUIDAnnotation = "servicedeploy/first-uid"
)

// Annotations that Pulumi's Kubernetes provider reads.
const (
	WaitFor           = "pulumi.com/waitFor"
	SkipAwait         = "pulumi.com/skipAwait"
	PatchForce        = "pulumi.com/patchForce"
	PatchFieldManager = "pulumi.com/patchFieldManager"
	ReplaceUnready    = "pulumi.com/replaceUnready"
	AutoNamed         = "pulumi.com/autonamed"

	// WaitForExistence is a WaitFor value that holds at once. Jobs of format 1 have it without SkipAwait.
	WaitForExistence = "jsonpath={.metadata.uid}"
)

// Field managers. A workload's write by one that starts with "pulumi" counts as a release.
const (
	AdoptingManager = "servicedeploy-adopting"
	ClaimManager    = "pulumi-servicedeploy"
	HandoverManager = "servicedeploy-handover"
	ReleaseManager  = "servicedeploy-release"
	SuspendManager  = "servicedeploy-suspend"
)

// IsOwnManager reports whether a field manager is one of the library's own that outlast Pulumi's writes.
func IsOwnManager(manager string) bool {
	return strings.HasPrefix(manager, "servicedeploy-") && manager != AdoptingManager
}
