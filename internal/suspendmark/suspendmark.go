// Package suspendmark names what package suspend leaves on a workload. Clusters store these names, so
// they can never change.
package suspendmark

const (
	// ReplicasAnnotation holds, in decimal, the replica count from before the workload went to zero. It is
	// stale on a workload that has replicas. It is "0" on one that was at zero already.
	ReplicasAnnotation = "servicedeploy/suspended-replicas"

	// PausedAnnotation is "true" on a CronJob that package suspend paused.
	PausedAnnotation = "servicedeploy/suspended"

	// FieldManager is the field manager of every write by package suspend.
	FieldManager = "servicedeploy-suspend"
)
