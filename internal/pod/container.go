package pod

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// Container is what a builder's calls have said about one container. Its strings may hold
// placeholders for the outputs in Outputs.
type Container struct {
	Name, Image   string
	Command, Args []string
	PullPolicy    corev1.PullPolicy
	Env           map[string]Variable
	EnvFrom       []*configref.Object
	Ports         []Port
	Resources     Resources
	Mounts        []Mount
	// ProbePort is the port of probes that name none. Zero means the first TCP port.
	ProbePort                    int
	Liveness, Readiness, Startup *Probe
	// PostStart and PreStop are commands.
	PostStart, PreStop []string
	Capabilities       []corev1.Capability
	Edits              []func(*corev1.Container)

	Outputs  outputs.Table
	Problems problem.List
}

// Variable is the value of an environment variable: a key, a field of the pod, or else text.
type Variable struct {
	Key   *configref.Key
	Field string
	Text  string
	// Call is the builder call that set it.
	Call string
}

// Port is a named port of a container.
type Port struct {
	Name     string
	Number   int
	Protocol corev1.Protocol
	// Call is the builder call that set it.
	Call string
}

// Mount puts a volume, a Secret or ConfigMap, or one key of one at Path.
type Mount struct {
	Path     string
	Volume   string
	SubPath  string
	Config   *configref.Object
	Key      string
	ReadOnly bool
	// Call is the builder call that set it.
	Call string
}

// NewContainer starts a container. call names the public constructor.
func NewContainer(call, name string, image pulumi.StringInput) Container {
	c := Container{Name: name}
	var ok bool
	if c.Image, ok = c.Outputs.Text(&c.Problems, call+": image", image); !ok {
		c.Image = "reported" // A valid stand-in, so that validation does not report the mistake again.
	}
	return c
}

// Clone returns a copy that shares nothing mutable with c.
func (c *Container) Clone() Container {
	clone := *c
	clone.Command = slices.Clone(c.Command)
	clone.Args = slices.Clone(c.Args)
	clone.Env = maps.Clone(c.Env)
	clone.EnvFrom = slices.Clone(c.EnvFrom)
	clone.Ports = slices.Clone(c.Ports)
	clone.Mounts = slices.Clone(c.Mounts)
	clone.Outputs = maps.Clone(c.Outputs)
	return clone
}

func (c *Container) lifecycle() *corev1.Lifecycle {
	if c.PostStart == nil && c.PreStop == nil {
		return nil
	}
	run := func(command []string) *corev1.LifecycleHandler {
		if command == nil {
			return nil
		}
		return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
	}
	return &corev1.Lifecycle{PostStart: run(c.PostStart), PreStop: run(c.PreStop)}
}

// SetPort adds port, or replaces the one of the same name.
func (c *Container) SetPort(port Port) {
	c.Ports = Upsert(c.Ports, port, func(p Port) string { return p.Name })
}

// Mount adds mount. At one path, a file replaces a file and a mount replaces one of the same thing.
// Anything else is left for validation to refuse, because directories do not add up.
func (c *Container) Mount(mount Mount) {
	i := slices.IndexFunc(c.Mounts, func(m Mount) bool {
		return m.Path == mount.Path && (m.Key != "" && mount.Key != "" || m.Volume == mount.Volume && m.Config == mount.Config)
	})
	if i < 0 {
		c.Mounts = append(c.Mounts, mount)
	} else {
		c.Mounts[i] = mount
	}
}

// Upsert replaces the item with the same key as item, or appends item.
func Upsert[T any](items []T, item T, key func(T) string) []T {
	if i := slices.IndexFunc(items, func(other T) bool { return key(other) == key(item) }); i >= 0 {
		items[i] = item
		return items
	}
	return append(items, item)
}
