package pod

import (
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// Role is how a container runs in its pod.
type Role int

// The roles of a container.
const (
	// Main runs for the life of the pod, and a Job finishes when its main containers do.
	Main Role = iota
	// Sidecar runs beside the main containers. In a Job it becomes a NativeSidecar.
	Sidecar
	// NativeSidecar starts in order with the init containers and stops after the main ones.
	NativeSidecar
	// Init runs to completion before the main containers start.
	Init
)

// Part is a container in its role.
type Part struct {
	Role      Role
	Container Container
}

// Pod is what a builder's calls have said about a pod. Its strings may hold placeholders for the
// outputs in Outputs.
type Pod struct {
	Name string
	// Namespace is empty when it is left to the provider.
	Namespace           string
	Labels, Annotations map[string]string
	Parts               []Part
	Volumes             []corev1.Volume
	PullSecrets         []*configref.Object
	ServiceAccount      string
	PriorityClass       string
	NoServiceLinks      bool
	FileMode            *int
	NodeSelector        map[string]string
	Tolerations         []corev1.Toleration
	Security            Security
	Grace               *time.Duration
	Edits               []func(*corev1.PodSpec)

	Outputs  outputs.Table
	Problems problem.List
}

// Clone returns a copy that shares nothing mutable with p.
func (p *Pod) Clone() Pod {
	clone := *p
	clone.Labels = maps.Clone(p.Labels)
	clone.Annotations = maps.Clone(p.Annotations)
	clone.Parts = slices.Clone(p.Parts)
	for i := range clone.Parts {
		clone.Parts[i].Container = p.Parts[i].Container.Clone()
	}
	clone.Volumes = slices.Clone(p.Volumes)
	clone.PullSecrets = slices.Clone(p.PullSecrets)
	clone.NodeSelector = maps.Clone(p.NodeSelector)
	clone.Tolerations = slices.Clone(p.Tolerations)
	clone.Outputs = maps.Clone(p.Outputs)
	return clone
}

func (p *Pod) fileMode(problems *problem.List) *int32 {
	if p.FileMode == nil {
		return nil
	}
	// A mode that was meant as octal, such as 644 or 400, is too large or lets the group or others write.
	if mode := *p.FileMode; mode <= 0 || mode > 0o777 || mode&0o022 != 0 {
		problems.Addf("WithFileMode", "%d is %O, which is no mode for read-only files; write it in octal, as in 0o440", mode, mode)
	}
	return new(int32(*p.FileMode))
}

// AddPublic adds values to a map of labels or annotations, which must hold no secret.
func (p *Pod) AddPublic(call string, into *map[string]string, values pulumi.StringMap) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if text, ok := p.Outputs.PublicText(&p.Problems, callFor(call, key), values[key]); ok {
			*into = Union(*into, map[string]string{key: text})
		}
	}
}

// Union returns a new map with the entries of all sets. Later sets win.
func Union(sets ...map[string]string) map[string]string {
	union := map[string]string{}
	for _, set := range sets {
		maps.Copy(union, set)
	}
	return union
}
