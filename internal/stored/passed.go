package stored

// PassedSuffix follows the name of a service's record in the names of the ConfigMap that holds a Passed, under PassedKey,
// and of the Secret that goes with it.
const (
	PassedSuffix = "-passed"
	PassedKey    = "release"
)

// Passed is the last release that passed. It has no Template if none has.
type Passed struct {
	// Kind and Name say which workload ran it.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Template is the pod. It holds no secret, since a pod reads those from Secrets.
	Template map[string]any `json:"template,omitempty"`
	// Settings has the workload's count, strategy and minReadySeconds, by paths such as "/spec/replicas".
	Settings map[string]any `json:"settings,omitempty"`
	// Digests maps the name of each container to the digest of the image that it ran.
	Digests map[string]string `json:"digests,omitempty"`
	// Concealed says that Template reads some of its values from the record's own Secret.
	Concealed bool `json:"concealed,omitempty"`
}
