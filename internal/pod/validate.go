package pod

import (
	"cmp"
	_ "crypto/sha256" // The image parser accepts only digests whose hash is linked.
	_ "crypto/sha512"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

const noMainContainer = "the pod has no main container; add one"

// validate checks a finished template, edits included, for what the API server would refuse or
// the kubelet could never run.
func validate(template *corev1.PodTemplateSpec, podName string, problems *problem.List) {
	spec := &template.Spec
	CheckLabels(problems, "WithLabels", template.Labels)
	CheckAnnotations(problems, "WithPodAnnotations", template.Annotations)
	CheckLabels(problems, "WithNodeSelector", spec.NodeSelector)
	if spec.ServiceAccountName != "" {
		CheckName(problems, "WithServiceAccount", "service account name", spec.ServiceAccountName, validation.IsDNS1123Subdomain)
	}
	if spec.PriorityClassName != "" {
		CheckName(problems, "WithPriorityClass", "priority class", spec.PriorityClassName, validation.IsDNS1123Subdomain)
	}
	for _, toleration := range spec.Tolerations {
		checkToleration(problems, toleration)
	}
	if len(spec.Containers) == 0 {
		problems.Addf("WithContainer", noMainContainer)
	}
	volumes := checkVolumes(problems, spec.Volumes)

	names := map[string]bool{}
	for i, container := range Containers(spec) {
		if names[container.Name] {
			problems.Addf("NewContainer", "two containers are named %q; rename one", container.Name)
		}
		names[container.Name] = true
		var own problem.List
		if container.Name != podName {
			own.Check("NewContainer", "container name", container.Name, validation.IsDNS1123Label(container.Name))
		}
		checkContainer(&own, container, volumes)
		hasProbe := container.LivenessProbe != nil || container.ReadinessProbe != nil || container.StartupProbe != nil
		if i < len(spec.InitContainers) && !KeepsRunning(container) && (hasProbe || container.Lifecycle != nil) {
			own.Addf("WithInitContainer", "an init container cannot have probes or hooks; remove them, or use WithNativeSidecar")
		}
		problems.Include(partName(container.Name, podName), own)
	}
	checkPortCollisions(problems, spec)
}

// Seconds returns d in seconds. Kubernetes has no finer unit, so anything else is a problem.
func Seconds(problems *problem.List, call string, d time.Duration, least int32) int32 {
	seconds := int64(d / time.Second)
	if d%time.Second != 0 || seconds < int64(least) || seconds > math.MaxInt32 {
		problems.Addf(call, "%s is not a whole number of seconds from %d up; pass one such as 30*time.Second", d, least)
		return least
	}
	return int32(seconds)
}

// Count returns n as Kubernetes stores it. Anything below least is a problem.
func Count(problems *problem.List, call string, n int, least int32) int32 {
	if n < int(least) || n > math.MaxInt32 {
		problems.Addf(call, "%d is out of range; pass a number from %d to %d", n, least, math.MaxInt32)
		return least
	}
	return int32(n)
}

// CheckPort reports whether number is a port, and records it as a problem if not.
func CheckPort(problems *problem.List, call string, number int) bool {
	ok := len(validation.IsValidPortNum(number)) == 0
	if !ok {
		problems.Addf(call, "%d is not a port; pass a number from 1 to 65535", number)
	}
	return ok
}

// CheckName validates name, unless it is an output.
func CheckName(problems *problem.List, call, what, name string, check func(string) []string) {
	if outputs.Known(name) {
		problems.Check(call, what, name, check(name))
	}
}

// CheckLabels validates the keys and the known values of labels.
func CheckLabels(problems *problem.List, call string, set map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		problems.Check(call, "label key", key, validation.IsQualifiedName(key))
		CheckName(problems, call, "label value", set[key], validation.IsValidLabelValue)
	}
}

// CheckAnnotations validates the keys and the size of annotations.
func CheckAnnotations(problems *problem.List, call string, set map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		problems.Check(call, "annotation key", key, validation.IsQualifiedName(strings.ToLower(key)))
	}
	if err := apivalidation.ValidateAnnotationsSize(set); err != nil {
		problems.Addf(call, "%v; move large values to a ConfigMap", err)
	}
}

func checkContainer(problems *problem.List, c *corev1.Container, volumes map[string]bool) {
	if _, err := reference.ParseNormalizedNamed(c.Image); outputs.Known(c.Image) && err != nil {
		problems.Addf("image", "%q is not an image name (%v); write it like \"registry.example.com/team/app:1.2\"", c.Image, err)
	}
	if !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, c.ImagePullPolicy) {
		problems.Addf("WithPullPolicy", "%q is not a pull policy; use Always, IfNotPresent or Never", c.ImagePullPolicy)
	}
	if len(c.Command) > 0 && strings.TrimSpace(c.Command[0]) == "" {
		problems.Addf("WithCommand", "the program's name is empty; pass it first, and then its arguments")
	}
	variables := map[string]bool{}
	for _, variable := range c.Env {
		if variables[variable.Name] {
			problems.Addf("EditContainer", "the variable %q is set twice; set it with WithEnv instead", variable.Name)
		}
		variables[variable.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
		request := c.Resources.Requests[name]
		if limit, ok := c.Resources.Limits[name]; ok && request.Cmp(limit) > 0 {
			problems.Addf("WithResources", "the %s request %s is above its limit %s; lower the request or raise the limit", name, &request, &limit)
		}
	}
	paths := map[string]bool{}
	for _, mount := range c.VolumeMounts {
		if !volumes[mount.Name] {
			problems.Addf("WithMount", "no volume is named %q (the pod has [%s]); add it with WithVolume",
				mount.Name, strings.Join(slices.Sorted(maps.Keys(volumes)), ", "))
		}
		if path.IsAbs(mount.SubPath) || slices.Contains(strings.Split(mount.SubPath, "/"), "..") {
			problems.Addf("WithSubPathMount", "%q is not inside volume %q; pass a relative path without \"..\"", outputs.Show(mount.SubPath),
				mount.Name)
		}
		clean := path.Clean(mount.MountPath)
		if paths[clean] {
			problems.Addf("WithMount", "two things are mounted at %q; move one", outputs.Show(clean))
		}
		paths[clean] = true
	}
}

func checkMountPath(problems *problem.List, call, mountPath string) bool {
	ok := path.IsAbs(mountPath) && path.Clean(mountPath) != "/"
	if !ok {
		problems.Addf(call, "%q cannot be mounted at; pass an absolute path below the root, as in \"/data\"", mountPath)
	}
	return ok
}

// checkNesting refuses mounts that the API server accepts and the runtime cannot make.
func checkNesting(problems *problem.List, mounts []Mount) {
	for _, outer := range mounts {
		for _, inner := range mounts {
			switch {
			case outer.Config == nil || !strings.HasPrefix(path.Clean(inner.Path), path.Clean(outer.Path)+"/"):
			case outer.Key != "":
				problems.Addf(inner.Call, "%q is below the file %q; move one", inner.Path, outer.Path)
			case inner.Key != "":
				problems.Addf(inner.Call, "the file %q is inside %q, which %s fills, so the container could not start; "+
					"move one, or mount each key as a file", inner.Path, outer.Path, outer.Call)
			}
		}
	}
}

func checkVolumes(problems *problem.List, volumes []corev1.Volume) map[string]bool {
	const call = "WithVolume"
	names := map[string]bool{}
	for _, volume := range volumes {
		problems.Check(call, "volume name", volume.Name, validation.IsDNS1123Label(volume.Name))
		if names[volume.Name] {
			problems.Addf(call, "two volumes are named %q; rename one", volume.Name)
		}
		names[volume.Name] = true
		if sources, _ := outputs.Tree(volume.VolumeSource).(map[string]any); len(sources) != 1 {
			problems.Addf(call, "volume %q has %d sources; give it exactly one", volume.Name, len(sources))
		}
		if claim := volume.PersistentVolumeClaim; claim != nil {
			CheckName(problems, call, "claim name", claim.ClaimName, validation.IsDNS1123Subdomain)
		}
		if host := volume.HostPath; host != nil && (host.Path == "" || slices.Contains(strings.Split(host.Path, "/"), "..")) {
			problems.Addf(call, "volume %q has an empty host path, or one with \"..\"; pass an absolute path", volume.Name)
		}
	}
	return names
}

// Listener is a port that one container of a pod listens on.
type Listener struct {
	Container string
	Port      corev1.ContainerPort
}

// Listeners returns the ports of the containers that run at the same time.
func Listeners(spec *corev1.PodSpec) []Listener {
	var listeners []Listener
	for i, container := range Containers(spec) {
		if i < len(spec.InitContainers) && !KeepsRunning(container) {
			continue
		}
		for _, port := range container.Ports {
			port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
			listeners = append(listeners, Listener{container.Name, port})
		}
	}
	return listeners
}

// Collides reports whether both cannot listen in one pod.
func (l Listener) Collides(other Listener) bool {
	return l.Port.ContainerPort == other.Port.ContainerPort && l.Port.Protocol == other.Port.Protocol
}

func (l Listener) String() string {
	return fmt.Sprintf("port %q of container %q", l.Port.Name, l.Container)
}

func checkPortCollisions(problems *problem.List, spec *corev1.PodSpec) {
	listeners := Listeners(spec)
	for i, listener := range listeners {
		for _, earlier := range listeners[:i] {
			if listener.Collides(earlier) {
				problems.Addf("ports", "%s and %s are both %d; give one another number", earlier, listener, listener.Port.ContainerPort)
			} else if listener.Port.Name != "" && listener.Port.Name == earlier.Port.Name {
				problems.Addf("ports", "%s and %s have the same name, so a Service could not tell them apart; rename one", earlier, listener)
			}
		}
	}
}

var (
	podFields = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
	metadataField = regexp.MustCompile(`^metadata\.(?:labels|annotations)\['(.*)'\]$`)
)

func checkFieldPath(problems *problem.List, call, field string) bool {
	match := metadataField.FindStringSubmatch(field)
	ok := slices.Contains(podFields, field) || match != nil && len(validation.IsQualifiedName(match[1])) == 0
	if !ok {
		problems.Addf(call, "%q is not a field that a variable can hold; use metadata.labels['key'], metadata.annotations['key'] or one of %s",
			field, strings.Join(podFields, ", "))
	}
	return ok
}

func checkToleration(problems *problem.List, t corev1.Toleration) {
	const call = "WithTolerations"
	if t.Key != "" {
		problems.Check(call, "toleration key", t.Key, validation.IsQualifiedName(t.Key))
	}
	switch t.Operator {
	case corev1.TolerationOpExists:
		if t.Value != "" {
			problems.Addf(call, "the operator Exists takes no value; remove the value, or use Equal")
		}
	case corev1.TolerationOpEqual, "":
		CheckName(problems, call, "toleration value", t.Value, validation.IsValidLabelValue)
		if t.Key == "" {
			problems.Addf(call, "a toleration without a key needs the operator Exists; set the key or the operator")
		}
	default:
		problems.Addf(call, "%q is not an operator; use Equal or Exists", t.Operator)
	}
	effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if !slices.Contains(effects, t.Effect) {
		problems.Addf(call, "%q is not an effect; use NoSchedule, PreferNoSchedule or NoExecute", t.Effect)
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		problems.Addf(call, "TolerationSeconds needs the effect NoExecute; set that effect, or remove the seconds")
	}
}
