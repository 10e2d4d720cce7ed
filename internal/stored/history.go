package stored

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// What finds the ConfigMap that holds a History.
const (
	// HistoryKey is the key of its JSON.
	HistoryKey = "history"
	// HistoryLabel is the kind of the workload, and GroupLabel names its group if it has one.
	HistoryLabel = "servicedeploy/history"
	GroupLabel   = "servicedeploy/group"
	// RecalledLabel is "true" once History.Recalls is not zero, so that one request finds all that an update must know of.
	RecalledLabel = "servicedeploy/recalled"
)

// RefuseRepeatsSetting is the stack setting under which a release that has failed is not tried again.
const RefuseRepeatsSetting = "servicedeploy:refuseRepeats"

// HistoryName names that ConfigMap, and the Secret that can go with it.
func HistoryName(kind, name string) string { return name + "-" + strings.ToLower(kind) + "-history" }

// History is what the cluster remembers of one workload's releases. It holds no secret.
type History struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Owner names the stack and the component.
	Owner string `json:"owner,omitempty"`
	// Stage orders the workloads of a group. Each is released after those of lower stages that it needs.
	Group string `json:"group,omitempty"`
	Stage int    `json:"stage,omitempty"`
	// Releases has the oldest first.
	Releases []Release `json:"releases,omitempty"`
	// Recalls counts how often a person or the group has taken back a release that Pulumi had finished. The update
	// that adds a rollback counts too, until Pulumi has written the workload.
	Recalls int `json:"recalls,omitempty"`
	// Pinned has the Definitions that a person has rolled back from. An update leaves the workload alone for those.
	Pinned []string `json:"pinned,omitempty"`
}

// Result is how a release ended.
type Result string

// The results.
const (
	UnderWay Result = "under way"
	Passed   Result = "passed"
	// Unchecked is for a release that no pod ran, or that nobody waited for.
	Unchecked Result = "unchecked"
	Failed    Result = "failed"
	// RolledBack has failed or was recalled, and the release before it serves again.
	RolledBack Result = "rolled back"
	// Interrupted has no verdict.
	Interrupted Result = "interrupted"
)

// AbortedEarly is the Cause of a release that a person stopped before it had changed the workload.
const AbortedEarly = "aborted before its rollout"

// Release is one attempt to change a workload's pods.
type Release struct {
	Number int       `json:"release"`
	Time   time.Time `json:"time"`
	// Update is when the update began. The members of a group that were released together have the same.
	Update time.Time `json:"update,omitzero"`
	Stack  string    `json:"stack,omitempty"`
	Commit string    `json:"commit,omitempty"`
	Images []Image   `json:"images,omitempty"`
	// Definition is a digest of the pod as the program gives it.
	Definition string `json:"definition,omitempty"`
	// Restores is the number of the release that a person went back to, or zero.
	Restores int `json:"restores,omitempty"`

	Result Result `json:"result"`
	// Cause is in the library's own words. Blamed says that it is evidence against the release.
	Cause  string `json:"cause,omitempty"`
	Blamed bool   `json:"blamed,omitempty"`
	// Phase and Seen are renewed while it is under way.
	Phase string    `json:"phase,omitempty"`
	Seen  time.Time `json:"seen,omitzero"`
	// Awaits is the step of its canary that waits for approval, counted from 1, and Promoted the last that a person has approved.
	Awaits   int `json:"awaits,omitempty"`
	Promoted int `json:"promoted,omitempty"`
	// Aborted says that a person has asked its update to stop.
	Aborted bool `json:"aborted,omitempty"`

	// The rest is for going back to it, since Kubernetes prunes its own revisions.

	// Template is the pod, which reads its secrets from Secrets. Concealed says that one of those is the history's own.
	Template  map[string]any `json:"template,omitempty"`
	Concealed bool           `json:"concealed,omitempty"`
	// Settings has the workload's count, strategy and minReadySeconds, by paths such as "/spec/replicas".
	Settings map[string]any `json:"settings,omitempty"`
	// Ports are those that its Services had when the next release began.
	Ports map[string][]corev1.ServicePort `json:"ports,omitempty"`
}

// Image is that of one container. It has a Digest once a pod has run it, if its tag can move.
type Image struct {
	Container string `json:"container"`
	Image     string `json:"image"`
	Digest    string `json:"digest,omitempty"`
}

// Find returns the release with that number, or nil.
func (h *History) Find(number int) *Release {
	if i := slices.IndexFunc(h.Releases, func(r Release) bool { return r.Number == number }); i >= 0 {
		return &h.Releases[i]
	}
	return nil
}

// Latest returns nil if there is no release.
func (h *History) Latest() *Release {
	if len(h.Releases) == 0 {
		return nil
	}
	return &h.Releases[len(h.Releases)-1]
}

// LastPassed returns the newest release that has passed, or nil.
func (h *History) LastPassed() *Release {
	for i, r := range slices.Backward(h.Releases) {
		if r.Result == Passed {
			return &h.Releases[i]
		}
	}
	return nil
}
