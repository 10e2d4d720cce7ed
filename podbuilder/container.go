package podbuilder

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
)

// Resources are a container's requests and limits, as Kubernetes quantities such as "250m" and
// "512Mi". An empty field is not set.
//
// Quantities are sent as the API server spells them, so "1000m" becomes "1". These are errors: "512MB", memory in
// thousandths ("512m") or under a megabyte ("512"), and a request above its limit.
type Resources struct {
	CPURequest, CPULimit, MemoryRequest, MemoryLimit string
	// Ephemeral storage is the node's disk that the container's own files, logs and scratch volumes take.
	EphemeralStorageRequest, EphemeralStorageLimit string
	// GPUs counts nvidia.com/gpu. For another device, set its limit with EditContainer.
	GPUs int
}

// Container describes one container. A pod takes a snapshot of it when it is added.
type Container opaque.Box[pod.Container]

// NewContainer starts a container.
func NewContainer(name string, image pulumi.StringInput) *Container {
	return opaque.New[Container](pod.NewContainer("NewContainer", name, image))
}

func (c *Container) model() *pod.Container { return opaque.State(c) }

// Literal escapes a variable's value or an argument, so that it reaches the program exactly as it
// is. Without it, Kubernetes replaces $(NAME) with that variable, and $$ with $.
func Literal(value pulumi.StringInput) pulumi.StringInput {
	if outputs.IsNil(value) {
		return nil
	}
	escape := func(text string) string { return strings.ReplaceAll(text, "$", "$$") }
	if text, plain := outputs.Plain(value); plain {
		return pulumi.String(escape(text))
	}
	return value.ToStringOutput().ApplyT(escape).(pulumi.StringOutput)
}

// Clone returns an independent copy.
func (c *Container) Clone() *Container { return opaque.New[Container](c.model().Clone()) }

// WithCommand replaces the image's entrypoint. No shell is involved.
func (c *Container) WithCommand(command ...string) *Container {
	m := c.model()
	m.Command = m.Outputs.Texts(&m.Problems, "WithCommand", pulumi.ToStringArray(command))
	return c
}

// WithArgs replaces the arguments to the entrypoint.
func (c *Container) WithArgs(args ...pulumi.StringInput) *Container {
	m := c.model()
	m.Args = m.Outputs.Texts(&m.Problems, "WithArgs", args)
	return c
}

// WithPullPolicy sets when the image is pulled. The default is Always.
func (c *Container) WithPullPolicy(policy corev1.PullPolicy) *Container {
	c.model().PullPolicy = policy
	return c
}

// WithEnv sets a variable; the last setting of a name wins. $(NAME) in value stands for another
// variable, whichever was set first. See [Literal].
func (c *Container) WithEnv(name string, value pulumi.StringInput) *Container {
	c.model().SetEnv("WithEnv", name, value)
	return c
}

// WithEnvMap is WithEnv for each entry of values.
func (c *Container) WithEnvMap(values pulumi.StringMap) *Container {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		c.model().SetEnv("WithEnvMap", name, values[name])
	}
	return c
}

// WithFieldEnv sets a variable to a field of the pod, such as "status.podIP".
func (c *Container) WithFieldEnv(name, fieldPath string) *Container {
	c.model().SetEnvField(name, fieldPath)
	return c
}

// WithSecret sets a variable to a key of a Secret.
func (c *Container) WithSecret(name string, key secrets.Ref) *Container {
	c.model().SetEnvKey("WithSecret", name, opaque.Value(key))
	return c
}

// WithSecretEnv makes every key of secret a variable. Variables set by name win.
func (c *Container) WithSecretEnv(secret secrets.Source) *Container {
	return c.addEnvFrom("WithSecretEnv", configref.OfSecret(secret))
}

// WithSecretFile mounts a key of a Secret as the read-only file at path.
func (c *Container) WithSecretFile(path string, key secrets.Ref) *Container {
	return c.mountKey("WithSecretFile", path, opaque.Value(key))
}

// WithSecretFiles mounts every key of secret as a read-only file in directory.
func (c *Container) WithSecretFiles(directory string, secret secrets.Source) *Container {
	return c.mountAll("WithSecretFiles", directory, configref.OfSecret(secret))
}

// WithConfig sets a variable to a key of a ConfigMap.
func (c *Container) WithConfig(name string, key configmaps.Ref) *Container {
	c.model().SetEnvKey("WithConfig", name, opaque.Value(key))
	return c
}

// WithConfigEnv makes every key of config a variable. Variables set by name win.
func (c *Container) WithConfigEnv(config configmaps.Source) *Container {
	return c.addEnvFrom("WithConfigEnv", configref.OfConfigMap(config))
}

// WithConfigFile mounts a key of a ConfigMap as the read-only file at path.
func (c *Container) WithConfigFile(path string, key configmaps.Ref) *Container {
	return c.mountKey("WithConfigFile", path, opaque.Value(key))
}

// WithConfigFiles mounts every key of config as a read-only file in directory.
func (c *Container) WithConfigFiles(directory string, config configmaps.Source) *Container {
	return c.mountAll("WithConfigFiles", directory, configref.OfConfigMap(config))
}

func (c *Container) addEnvFrom(call string, object *configref.Object) *Container {
	if m := c.model(); object.Usable(&m.Problems, call) && object.UsableAsEnv(&m.Problems, call, object.Keys...) {
		m.EnvFrom = append(slices.DeleteFunc(m.EnvFrom, func(o *configref.Object) bool { return o == object }), object)
	}
	return c
}

func (c *Container) mountKey(call, path string, key configref.Key) *Container {
	if m := c.model(); key.Usable(&m.Problems, call) {
		m.Mount(pod.Mount{Path: path, Config: key.Object, Key: key.Name, ReadOnly: true, Call: call})
	}
	return c
}

func (c *Container) mountAll(call, directory string, object *configref.Object) *Container {
	if m := c.model(); object.Usable(&m.Problems, call) {
		m.Mount(pod.Mount{Path: directory, Config: object, ReadOnly: true, Call: call})
	}
	return c
}

// WithPort declares a named TCP port. Probes use the first one.
//
// Two containers that run at the same time cannot share a number or a name.
func (c *Container) WithPort(name string, port int) *Container {
	c.model().SetPort(pod.Port{Name: name, Number: port, Protocol: corev1.ProtocolTCP, Call: "WithPort"})
	return c
}

// WithUDPPort declares a named UDP port.
func (c *Container) WithUDPPort(name string, port int) *Container {
	c.model().SetPort(pod.Port{Name: name, Number: port, Protocol: corev1.ProtocolUDP, Call: "WithUDPPort"})
	return c
}

// WithResources replaces the requests and limits.
func (c *Container) WithResources(resources Resources) *Container {
	c.model().Resources = pod.Resources(resources)
	return c
}

// WithMount mounts the pod's volume of that name at path.
func (c *Container) WithMount(volume, path string) *Container {
	c.model().Mount(pod.Mount{Volume: volume, Path: path, Call: "WithMount"})
	return c
}

// WithSubPathMount is WithMount for one folder or file of the volume.
func (c *Container) WithSubPathMount(volume, subPath, path string) *Container {
	c.model().Mount(pod.Mount{Volume: volume, SubPath: subPath, Path: path, Call: "WithSubPathMount"})
	return c
}

// WithReadOnlyMount is WithMount without the right to write.
func (c *Container) WithReadOnlyMount(volume, path string) *Container {
	c.model().Mount(pod.Mount{Volume: volume, Path: path, ReadOnly: true, Call: "WithReadOnlyMount"})
	return c
}

// WithLivenessProbe restarts the container when probe fails.
func (c *Container) WithLivenessProbe(probe Probe) *Container {
	c.model().Liveness = new(opaque.Value(probe))
	return c
}

// WithReadinessProbe sends the pod traffic only while probe passes.
func (c *Container) WithReadinessProbe(probe Probe) *Container {
	c.model().Readiness = new(opaque.Value(probe))
	return c
}

// WithStartupProbe holds the other probes back until probe passes, and restarts the container if
// it never does.
func (c *Container) WithStartupProbe(probe Probe) *Container {
	c.model().Startup = new(opaque.Value(probe))
	return c
}

// WithHealthCheck sets all three probes to a GET of path. The container is ready within about two
// seconds of answering, and has five minutes to start.
//
// The startup and readiness probes have no delay and ask every second. The other settings are the defaults of a
// [Probe].
func (c *Container) WithHealthCheck(path string) *Container {
	c.model().SetHealthCheck(path)
	return c
}

var capabilityName = regexp.MustCompile(`^[A-Z]+(_[A-Z]+)*$`)

// WithCapabilities adds Linux capabilities, such as "NET_BIND_SERVICE", also under WithHardening.
func (c *Container) WithCapabilities(capabilities ...corev1.Capability) *Container {
	m := c.model()
	for _, capability := range capabilities {
		if !capabilityName.MatchString(string(capability)) || strings.HasPrefix(string(capability), "CAP_") {
			m.Problems.Addf("WithCapabilities", "%q is not a capability; write it in capitals and without CAP_, as in \"NET_BIND_SERVICE\"",
				capability)
		} else if !slices.Contains(m.Capabilities, capability) {
			m.Capabilities = append(slices.Clip(m.Capabilities), capability)
		}
	}
	return c
}

// WithPostStart runs command, without a shell, as soon as the container has started.
func (c *Container) WithPostStart(command ...string) *Container {
	c.model().PostStart = c.hook("WithPostStart", command)
	return c
}

// WithPreStop runs command, without a shell, before the container is told to stop. In a service it takes the
// place of this container's drain delay, so it should last some seconds.
func (c *Container) WithPreStop(command ...string) *Container {
	c.model().PreStop = c.hook("WithPreStop", command)
	return c
}

// hook checks the command of a lifecycle hook, and returns it.
func (c *Container) hook(call string, command []string) []string {
	m := c.model()
	if len(command) == 0 || strings.TrimSpace(command[0]) == "" {
		m.Problems.Addf(call, "the program's name is empty; pass it first, and then its arguments")
	}
	return m.Outputs.Texts(&m.Problems, call, pulumi.ToStringArray(command))
}

// EditContainer changes any field of the container, after every other call has had its effect.
// To put an output in a field, use the pod's [Pod.Placeholder].
func (c *Container) EditContainer(edit func(*corev1.Container)) *Container {
	pod.AddEdit(&c.model().Problems, "EditContainer", &c.model().Edits, edit)
	return c
}
