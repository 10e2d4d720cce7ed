package verdict

// The reasons of findings. Package rollout documents them.
const (
	CrashLoop         = "CrashLoopBackOff"
	OOMKilled         = "OOMKilled"
	ImageNotFound     = "ImageNotFound"
	InvalidImageName  = "InvalidImageName"
	ImageNeverPull    = "ErrImageNeverPull"
	CreateContainer   = "CreateContainerError"
	RunContainer      = "RunContainerError"
	ProgressDeadline  = "ProgressDeadlineExceeded"
	Paused            = "Paused"
	Superseded        = "Superseded"
	NotFound          = "NotFound"
	JobFailed         = "JobFailed"
	ImagePull         = "ErrImagePull"
	ContainerConfig   = "CreateContainerConfigError"
	FailedMount       = "FailedMount"
	FailedCreate      = "FailedCreate"
	PodRejected       = "PodRejected"
	Evicted           = "Evicted"
	UnknownGeneration = "UnknownGeneration"
	Unschedulable     = "Unschedulable"
	ProbeFailing      = "ProbeFailing"
	ReadinessGate     = "ReadinessGatesNotReady"
	Unstable          = "Unstable"
	Exited            = "Exited"
)
