package plan

import (
	"fmt"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
)

// Definition is what a builder's calls have said about a service. A nil field was not set. Strings may
// hold placeholders for Pod.Outputs.
//
// Outside Main and Pod, a map, slice or pointer is replaced and never written to, so copies can share it.
type Definition struct {
	// Main is the service's own container. Pod holds the other containers, and the mistakes of all other calls.
	Main pod.Container
	Pod  pod.Pod

	Naming    Naming
	Workload  WorkloadSettings
	Network   Network
	Scaling   Scaling
	Placement Placement
	Runs      Runs
	Safety    safety.Options
	Ordering  Ordering
	Edits     Edits
	Storage   []Storage
	// After names the members of its group that it needs.
	After    []string
	Warnings []string
	// Scoped has the calls that not every service can use. Those of shared defaults are left out.
	Scoped []ScopedCall

	attachments []Attachment
}

// Naming is how the service's resources get their names.
type Naming struct {
	Logical     string
	Auto, Adopt bool
}

// WorkloadSettings apply to a workload of any kind.
type WorkloadSettings struct {
	Annotations, SyncAnnotations map[string]string
	Suspended                    bool
	// Timeout bounds the wait for it. It is zero if the user set none, and waitopts.Forever for no bound.
	Timeout time.Duration
}

// Name is the service's name.
func (d *Definition) Name() string { return d.Pod.Name }

// Subject names the service in messages.
func (d *Definition) Subject() string { return fmt.Sprintf("service %q", d.Name()) }

// Clone returns a copy that shares nothing mutable with d.
func (d *Definition) Clone() Definition {
	clone := *d
	clone.Main, clone.Pod = d.Main.Clone(), d.Pod.Clone()
	return clone
}

// SetsEnv reports whether the user set a variable, by name or through a whole Secret or ConfigMap.
func (d *Definition) SetsEnv(name string) bool {
	_, set := d.Main.Env[name]
	return set || d.Main.Imports(name)
}
