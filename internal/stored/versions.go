package stored

// What keeps the versions of a Secret or ConfigMap for as long as they are needed.
const (
	// VersionLabel is "true" on a version that Pulumi retains, and leaves to the garbage collector.
	VersionLabel = "servicedeploy/version"
	// VersionOwnerPrefix starts the name of the empty object that owns the current version.
	VersionOwnerPrefix = "owner-of-"
	// VersionsOfAnnotation, on that owner, is the name that the program gives the Secret or ConfigMap.
	VersionsOfAnnotation = "servicedeploy/versions-of"
	// VersionsManager is the field manager of a version's owner references.
	VersionsManager = "servicedeploy-versions"
)
