package plan

import (
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// Placeholders for what only a registered object can tell. Object says which one fills them.
var (
	WorkloadName = outputs.Slot("workload")
	ServiceName  = outputs.Slot("service")
)

// Plan is everything that one component registers. Nothing changes it once it is finished.
type Plan struct {
	Subject, Name, LogicalName string
	// Adopt says that the objects may exist already, as children of the stack.
	Adopt bool
	// ExactNames says that the workload and the Service are certain to be named Name.
	ExactNames bool
	// GaveURL says that an address with that name has been handed out.
	GaveURL bool
	Address Address

	// Objects are in the order of registration.
	Objects []Object
	// Workload is nil for a service that runs in the pod of another plan.
	Workload *Workload
	Claims   []Claim
	// Mounted names the claims that the service's pod mounts, its own included.
	Mounted []string
	// MakesLink and MindsLinks name variables that Kubernetes sets for a Service in the pods of its namespace:
	// the one for this Service, and those that this pod would take for a port of its own.
	MakesLink  string
	MindsLinks []string

	// Config has the Secrets and ConfigMaps that the pod reads.
	Config  []*configref.Object
	Outputs outputs.Table
	// UnknownInAdoption maps placeholders to their text. The preview of an adoption leaves them unknown.
	UnknownInAdoption map[string]string
	Warnings          []string
}

// Object is one Kubernetes object.
type Object struct {
	// Key tells it from the plan's others, and Suffix follows the logical name in its URN.
	Key, Suffix string
	// Value is a pointer to a k8s.io/api struct, or a *Custom.
	Value     any
	Construct Constructor
	Stage     Stage
	// After has the keys of objects that must exist first.
	After []string
	// NameSlot and UIDSlot are placeholders that stand for its name and UID in later objects.
	NameSlot, UIDSlot string
	// Extra says that the result lists it by its key, which is "<kind>/<name>".
	Extra bool
	// Condition is the type of a status condition that the gate waits for, or "".
	Condition string
	// Retain keeps Pulumi from deleting it.
	Retain bool
	// AdoptFrom has the qualified types that it may have had as a resource of the stack, and Ignore
	// the fields that an adoption leaves as they are.
	AdoptFrom, Ignore []string
}

// Stage orders the objects of a plan.
type Stage int

// The stages.
const (
	// Prerequisite objects exist before the workload is written.
	Prerequisite Stage = iota
	// Networking objects lead to the pods, and do not wait for them.
	Networking
	// Running is the workload itself.
	Running
	// Companion objects follow the workload.
	Companion
)

// WorkloadKey is the key of the object at the stage Running.
const WorkloadKey = "workload"

// Find returns the value of the object with that key, or nil.
func Find[T any](p *Plan, key string) *T {
	for _, object := range p.Objects {
		if object.Key == key {
			value, _ := object.Value.(*T)
			return value
		}
	}
	return nil
}
