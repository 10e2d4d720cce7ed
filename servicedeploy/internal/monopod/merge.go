package monopod

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/order"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// memberPod is one service's pod, to be merged with others.
type memberPod struct {
	Name string
	Spec corev1.PodSpec
	// After names the members that this one needs. They must not form a circle.
	After []string
}

// sharedPod is several members in one pod.
type sharedPod struct {
	Spec corev1.PodSpec
	// Owners maps each container's name to its member.
	Owners map[string]string
}

// merge puts members in one pod. The result does not depend on their order, and they are not
// modified. Every problem names the two members that conflict.
func merge(members []memberPod) (sharedPod, problem.List) {
	members = InOrder(members, func(m memberPod) (string, []string) { return m.Name, m.After })
	m := merger{sharedPod: sharedPod{Owners: map[string]string{}}, volumes: map[string]string{}}
	early := startEarly(members)
	var settings []memberPod
	for _, member := range members {
		own := member.Spec.DeepCopy()
		m.addParts(member.Name, own, early[member.Name])

		own.Containers, own.InitContainers, own.Volumes = nil, nil, nil // What is left are the pod-wide settings.
		agrees := true
		if mergeSettings(&m.Spec, own.DeepCopy(), func(string) { agrees = false }); !agrees || len(m.problems) > 0 {
			// Only now are members compared in pairs, which is slow, so that a conflict names the member it is with.
			for _, earlier := range settings {
				mergeSettings(earlier.Spec.DeepCopy(), own.DeepCopy(), func(field string) {
					m.conflict(earlier.Name, member.Name, "set %s differently; make them agree, or deploy one outside the group", field)
				})
			}
		}
		settings = append(settings, memberPod{Name: member.Name, Spec: *own})
	}
	m.Spec.AutomountServiceAccountToken = mountsToken(members)
	m.checkPorts()
	return m.sharedPod, m.problems
}

// mountsToken gives the pod the API token if a member asks for it, and refuses it if all do.
// Otherwise the service account decides, as it would for the members that said nothing.
func mountsToken(members []memberPod) *bool {
	refusals := 0
	for _, member := range members {
		if choice := member.Spec.AutomountServiceAccountToken; choice != nil && *choice {
			return new(true)
		} else if choice != nil {
			refusals++
		}
	}
	if refusals > 0 && refusals == len(members) {
		return new(false)
	}
	return nil
}

// InOrder sorts items by name, except that each follows those it is after. Items in a circle, and
// those after them, come last.
func InOrder[T any](items []T, describe func(T) (name string, after []string)) []T {
	name := func(item T) string { name, _ := describe(item); return name }
	items = slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return strings.Compare(name(a), name(b)) })
	sorted, circular := order.ByNeeds(items, describe)
	return append(sorted, circular...)
}

// startEarly returns the members that must run before another's init containers, which may wait
// for them. members is in order.
func startEarly(members []memberPod) map[string]bool {
	early := map[string]bool{}
	for _, member := range slices.Backward(members) {
		if early[member.Name] || len(member.Spec.InitContainers) > 0 {
			for _, needed := range member.After {
				early[needed] = true
			}
		}
	}
	return early
}

// containerName is the name that a member's container has in a merged pod.
func containerName(member, container string) string {
	if container == member || container == "" {
		return container
	}
	return member + "-" + container
}

// portName is the name that a member's port has in a merged pod.
func portName(member, port string) string {
	name := member + "-" + port
	if len(validation.IsValidPortName(name)) == 0 {
		return name
	}
	sum := sha256.Sum256([]byte(member + "/" + port))
	return fmt.Sprintf("p%x", sum[:7])
}

type merger struct {
	sharedPod
	// volumes maps each volume's name to its member.
	volumes  map[string]string
	problems problem.List
}

func (m *merger) conflict(a, b, format string, args ...any) {
	m.problems.Addf("Monopod", "members %q and %q %s", min(a, b), max(a, b), fmt.Sprintf(format, args...))
}

// claim gives name to member, unless another has it.
func (m *merger) claim(owners map[string]string, what, name, member string) {
	if other, taken := owners[name]; taken {
		m.conflict(other, member, "both have a %s that is named %q in one pod; rename one", what, name)
	}
	if len(name) > validation.DNS1123LabelMaxLength {
		m.problems.Addf("Monopod", "member %q has a %s that is named %q in one pod, which is over 63 characters; shorten it", member, what, name)
	}
	owners[name] = member
}

func (m *merger) addParts(member string, own *corev1.PodSpec, early bool) {
	spec := &m.Spec
	volumeNames := map[string]string{}
	readOnly := map[string]bool{}
	for _, volume := range own.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			// The kubelet cannot mount one claim as two volumes of a pod. The one volume is writable
			// if any member writes, so each mount says whether it may.
			readOnly[volume.Name] = claim.ReadOnly
			if i := slices.IndexFunc(spec.Volumes, func(other corev1.Volume) bool {
				return other.PersistentVolumeClaim != nil && other.PersistentVolumeClaim.ClaimName == claim.ClaimName
			}); i >= 0 {
				shared := spec.Volumes[i].PersistentVolumeClaim
				shared.ReadOnly = shared.ReadOnly && claim.ReadOnly
				volumeNames[volume.Name] = spec.Volumes[i].Name
				continue
			}
		}
		volumeNames[volume.Name] = member + "-" + volume.Name
		volume.Name = volumeNames[volume.Name]
		for _, file := range downwardFiles(volume) {
			isNamed := func(c *corev1.Container) bool { return c.Name == file.ResourceFieldRef.ContainerName }
			if file.ResourceFieldRef != nil && slices.ContainsFunc(pod.Containers(own), isNamed) {
				file.ResourceFieldRef.ContainerName = containerName(member, file.ResourceFieldRef.ContainerName)
			}
		}
		m.claim(m.volumes, "volume", volume.Name, member)
		spec.Volumes = append(spec.Volumes, volume)
	}
	for _, container := range pod.Containers(own) {
		container.Name = containerName(member, container.Name)
		m.claim(m.Owners, "container", container.Name, member)
		for i, mount := range container.VolumeMounts {
			container.VolumeMounts[i].Name = volumeNames[mount.Name]
			container.VolumeMounts[i].ReadOnly = mount.ReadOnly || readOnly[mount.Name]
		}
		for i := range container.VolumeDevices {
			container.VolumeDevices[i].Name = volumeNames[container.VolumeDevices[i].Name]
		}
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil {
				from.ResourceFieldRef.ContainerName = containerName(member, from.ResourceFieldRef.ContainerName)
			} else if from != nil && from.FileKeyRef != nil {
				from.FileKeyRef.VolumeName = volumeNames[from.FileKeyRef.VolumeName]
			}
		}
		renamePorts(member, container)
	}
	spec.InitContainers = append(spec.InitContainers, own.InitContainers...)
	for _, container := range own.Containers {
		if early {
			spec.InitContainers = append(spec.InitContainers, pod.AsNativeSidecar(container))
		} else {
			spec.Containers = append(spec.Containers, container)
		}
	}
}

// downwardFiles returns the files of a volume that describe the pod or one of its containers.
func downwardFiles(volume corev1.Volume) (files []corev1.DownwardAPIVolumeFile) {
	if volume.DownwardAPI != nil {
		return volume.DownwardAPI.Items
	}
	for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if source.DownwardAPI != nil {
			files = append(files, source.DownwardAPI.Items...)
		}
	}
	return files
}

func renamePorts(member string, container *corev1.Container) {
	for i, port := range container.Ports {
		if port.Name != "" {
			container.Ports[i].Name = portName(member, port.Name)
		}
	}
	follow := func(port *intstr.IntOrString) {
		if port.Type == intstr.String {
			port.StrVal = portName(member, port.StrVal)
		}
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe, container.StartupProbe} {
		if probe != nil && probe.HTTPGet != nil {
			follow(&probe.HTTPGet.Port)
		}
		if probe != nil && probe.TCPSocket != nil {
			follow(&probe.TCPSocket.Port)
		}
	}
	if hooks := container.Lifecycle; hooks != nil {
		for _, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
			if hook != nil && hook.HTTPGet != nil {
				follow(&hook.HTTPGet.Port)
			}
		}
	}
}

func (m *merger) checkPorts() {
	byNumber, byName := map[corev1.ContainerPort][]string{}, map[string][]string{}
	for _, listener := range pod.Listeners(&m.Spec) {
		port, member := listener.Port, m.Owners[listener.Container]
		number := corev1.ContainerPort{ContainerPort: port.ContainerPort, Protocol: port.Protocol}
		for _, earlier := range byNumber[number] {
			if earlier != member {
				m.conflict(earlier, member, "both set port %d; change one, or leave it at its default", port.ContainerPort)
			}
		}
		for _, earlier := range byName[port.Name] {
			if earlier != member && !slices.Contains(byNumber[number], earlier) {
				m.conflict(earlier, member, "both have a port that is named %q in one pod; rename one", port.Name)
			}
		}
		if byNumber[number] = append(byNumber[number], member); port.Name != "" {
			byName[port.Name] = append(byName[port.Name], member)
		}
	}
}

// mergeSettings adds the pod-wide settings of b to a, and reports each that they disagree on. It changes b too.
func mergeSettings(a, b *corev1.PodSpec, conflict func(field string)) {
	if a.ServiceAccountName != "" && b.ServiceAccountName != "" {
		b.DeprecatedServiceAccount = "" // A copy of the name, so one conflict is enough.
	}
	if a.TerminationGracePeriodSeconds != nil && b.TerminationGracePeriodSeconds != nil {
		longest := max(*a.TerminationGracePeriodSeconds, *b.TerminationGracePeriodSeconds)
		a.TerminationGracePeriodSeconds, b.TerminationGracePeriodSeconds = &longest, nil
	}
	b.AutomountServiceAccountToken = nil // mountsToken decides.
	mergeValue(reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem(), "spec", conflict)
}

// mergeValue merges structs by field, maps by key and lists as sets.
func mergeValue(into, from reflect.Value, field string, conflict func(string)) {
	switch {
	case from.IsZero() || equal(into, from):
	case into.IsZero():
		into.Set(from)
	case into.Type() == reflect.TypeFor[*corev1.NodeSelector]():
		conflict(field) // Its terms are alternatives, so their union would widen the choice of nodes.
	case into.Kind() == reflect.Pointer && into.Elem().Kind() == reflect.Struct:
		mergeValue(into.Elem(), from.Elem(), field, conflict)
	case into.Kind() == reflect.Struct:
		for i := range into.NumField() {
			name, _, _ := strings.Cut(into.Type().Field(i).Tag.Get("json"), ",")
			mergeValue(into.Field(i), from.Field(i), field+"."+name, conflict)
		}
	case into.Kind() == reflect.Map:
		keys := from.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			if own := into.MapIndex(key); !own.IsValid() {
				into.SetMapIndex(key, from.MapIndex(key))
			} else if !equal(own, from.MapIndex(key)) {
				conflict(fmt.Sprintf("%s[%q]", field, key.String()))
			}
		}
	case into.Kind() == reflect.Slice:
		for _, item := range from.Seq2() {
			switch key := itemKey(item); {
			case anyItem(into, func(other reflect.Value) bool { return equal(other, item) }):
			case key != "" && anyItem(into, func(other reflect.Value) bool { return itemKey(other) == key }):
				conflict(fmt.Sprintf("%s[%q]", field, key))
			default:
				into.Set(reflect.Append(into, item))
			}
		}
	default:
		conflict(field)
	}
}

// itemKey returns what must be unique about an item of a pod-wide list, or nothing.
func itemKey(item reflect.Value) string {
	switch item := item.Interface().(type) {
	case corev1.Sysctl:
		return item.Name
	case corev1.PodDNSConfigOption:
		return item.Name
	case corev1.PodResourceClaim:
		return item.Name
	case corev1.TopologySpreadConstraint:
		return item.TopologyKey + " " + string(item.WhenUnsatisfiable)
	default:
		return ""
	}
}

func equal(a, b reflect.Value) bool { return equality.Semantic.DeepEqual(a.Interface(), b.Interface()) }

func anyItem(list reflect.Value, matches func(reflect.Value) bool) bool {
	for _, item := range list.Seq2() {
		if matches(item) {
			return true
		}
	}
	return false
}
