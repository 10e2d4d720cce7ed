package pod

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// defaultGrace is how long a pod has to stop.
const defaultGrace = time.Minute

// Built is a finished pod template.
type Built struct {
	Template corev1.PodTemplateSpec
	Outputs  outputs.Table
	// Config are the Secrets and ConfigMaps that the template refers to.
	Config []*configref.Object
	// Renamed maps the name of each container that an edit renamed to its new one.
	Renamed map[string]string
	// TemplateVolumes name the volumes that a StatefulSet's claim templates must supply.
	TemplateVolumes []string
}

// NameOf returns the name that a container has after the edits.
func (b Built) NameOf(container string) string { return cmp.Or(b.Renamed[container], container) }

// Options say what a template is for.
type Options struct {
	// Subject names the pod in errors that appear only once outputs resolve.
	Subject string
	// RunsToCompletion is true for a Job's pod.
	RunsToCompletion bool
	// ClaimTemplates is true for a pod that may be a StatefulSet's.
	ClaimTemplates bool
	// Finish changes the spec before the user's edits do.
	Finish func(*corev1.PodSpec)
}

// build is the state of one Build.
type build struct {
	Built
	Options
	namespace   pulumi.StringInput
	configNames map[*configref.Object]string
	volumes     map[configVolume]int
	fileMode    *int32
}

// configVolume identifies the volume of a Secret or ConfigMap.
type configVolume struct {
	object *configref.Object
	// listsKeys says that it holds only the keys that are mounted.
	listsKeys bool
}

// Build renders and validates p. The template has no selector label.
func (p *Pod) Build(options Options) (Built, problem.List) {
	problems := p.Problems
	b := &build{Options: options, configNames: map[*configref.Object]string{}, volumes: map[configVolume]int{}}
	b.Outputs.Include(p.Outputs)
	b.fileMode = p.fileMode(&problems)
	if p.Namespace != "" {
		b.namespace = p.Outputs.Input(p.Namespace)
	}
	b.Template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: Union(stored.RecommendedLabels(p.Name), p.Labels), Annotations: maps.Clone(p.Annotations)},
		Spec: corev1.PodSpec{
			Volumes:                       slices.Clone(p.Volumes),
			ServiceAccountName:            p.ServiceAccount,
			PriorityClassName:             p.PriorityClass,
			NodeSelector:                  p.NodeSelector,
			Tolerations:                   p.Tolerations,
			TerminationGracePeriodSeconds: new(int64(Seconds(&problems, "WithTerminationGrace", ptr.Deref(p.Grace, defaultGrace), 0))),
			SecurityContext: &corev1.PodSecurityContext{
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
	spec := &b.Template.Spec
	if options.RunsToCompletion {
		spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if p.NoServiceLinks {
		spec.EnableServiceLinks = new(false)
	}
	for _, secret := range p.PullSecrets {
		// Server-side apply refuses a name that is there twice.
		if name := b.reference(secret, "WithImagePullSecret", &problems); !slices.Contains(spec.ImagePullSecrets, name) {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, name)
		}
	}
	b.addContainers(p, &problems)

	// Edits may write through any pointer, and must not reach the builder.
	*spec = *spec.DeepCopy()
	p.Security.apply(spec, &problems)
	if options.Finish != nil {
		options.Finish(spec)
	}
	edited := p.edited()
	if edited {
		before := spec.DeepCopy()
		p.applyEdits(spec)
		b.Renamed = renamed(before, spec)
		checkReferences(&problems, before, &b.Template, b.Built)
	}
	// The API server fills in this deprecated field, and would bring a removed account back from it.
	spec.DeprecatedServiceAccount = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	validate(&b.Template, p.Name, &problems)
	b.takeClaimTemplates(&problems)
	// Only an edit can set a field that the SDK lacks. Otherwise it is enough to check the text.
	if edited {
		_, err := outputs.Args[pcorev1.PodTemplateSpecArgs](Converter, b.Outputs, b.Template)
		problems.Add(editCall, err)
	} else {
		_, err := b.Outputs.Used(b.Template)
		problems.Add("a probe or volume", err)
	}
	return b.Built, problems
}

func (b *build) addContainers(p *Pod, problems *problem.List) {
	spec := &b.Template.Spec
	var sidecars []corev1.Container
	for _, part := range p.Parts {
		own := part.Container.Problems
		container := b.container(&part.Container, &own)
		problems.Include(partName(container.Name, p.Name), own)
		switch part.Role {
		case Init:
			spec.InitContainers = append(spec.InitContainers, container)
		case NativeSidecar:
			spec.InitContainers = append(spec.InitContainers, AsNativeSidecar(container))
		case Sidecar:
			sidecars = append(sidecars, container)
		default:
			spec.Containers = append(spec.Containers, container)
		}
	}
	if len(spec.Containers) == 0 {
		problems.Addf("WithContainer", noMainContainer)
	}
	// Sidecars follow the main containers, because kubectl logs and exec pick the first one.
	for _, sidecar := range sidecars {
		if b.RunsToCompletion {
			spec.InitContainers = append(spec.InitContainers, AsNativeSidecar(sidecar))
		} else {
			spec.Containers = append(spec.Containers, sidecar)
		}
	}
}

// AsNativeSidecar returns container as an init container that keeps running.
func AsNativeSidecar(container corev1.Container) corev1.Container {
	container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return container
}

// KeepsRunning reports whether an init container is a native sidecar.
func KeepsRunning(container *corev1.Container) bool {
	return ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// partName is the prefix of a container's problems. A container named after its pod gets none.
func partName(container, pod string) string {
	if container == pod {
		return ""
	}
	return fmt.Sprintf("container %q", container)
}

// Containers returns the init containers and then the others, for changing in place.
func Containers(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (b *build) container(c *Container, problems *problem.List) corev1.Container {
	b.Outputs.Include(c.Outputs)
	port := c.probePort()
	container := corev1.Container{
		Name:                     c.Name,
		Image:                    c.Image,
		ImagePullPolicy:          cmp.Or(c.PullPolicy, corev1.PullAlways),
		Command:                  c.Command,
		Args:                     c.Args,
		Env:                      b.env(c, problems),
		Resources:                c.Resources.render(problems),
		LivenessProbe:            c.Liveness.render(liveness, port, problems),
		ReadinessProbe:           c.Readiness.render(readiness, port, problems),
		StartupProbe:             c.Startup.render(startup, port, problems),
		Lifecycle:                c.lifecycle(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if len(c.Capabilities) > 0 {
		container.SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: c.Capabilities}}
	}
	for _, object := range c.EnvFrom {
		if object.Kind == configref.KindSecret {
			from := &corev1.SecretEnvSource{LocalObjectReference: b.reference(object, "WithSecretEnv", problems)}
			container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{SecretRef: from})
		} else {
			from := &corev1.ConfigMapEnvSource{LocalObjectReference: b.reference(object, "WithConfigEnv", problems)}
			container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{ConfigMapRef: from})
		}
	}
	for _, p := range c.Ports {
		named := problems.Check(p.Call, "port name", p.Name, validation.IsValidPortName(p.Name))
		if CheckPort(problems, p.Call, p.Number) && named {
			number := int32(p.Number)
			container.Ports = append(container.Ports, corev1.ContainerPort{Name: p.Name, ContainerPort: number, Protocol: p.Protocol})
		}
	}
	checkNesting(problems, c.Mounts)
	for _, m := range c.Mounts {
		if !checkMountPath(problems, m.Call, m.Path) {
			continue
		}
		mount := corev1.VolumeMount{Name: m.Volume, MountPath: m.Path, SubPath: cmp.Or(m.Key, m.SubPath), ReadOnly: m.ReadOnly}
		if m.Config != nil {
			mount.Name = b.volumeOf(m, problems)
		}
		container.VolumeMounts = append(container.VolumeMounts, mount)
	}
	return container
}

func (b *build) env(c *Container, problems *problem.List) []corev1.EnvVar {
	order, snapshot := orderEnv(c, problems), c.Clone()
	var env []corev1.EnvVar
	for i, name := range order {
		variable := c.Env[name]
		if !problems.Check(variable.Call, "variable name", name, validation.IsEnvVarName(name)) {
			continue
		}
		entry := corev1.EnvVar{Name: name, Value: variable.Text}
		switch key := variable.Key; {
		case variable.Field != "":
			entry.ValueFrom = &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: variable.Field}}
		case key != nil && key.Object.Kind == configref.KindSecret:
			entry.ValueFrom = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: b.reference(key.Object, variable.Call, problems), Key: key.Name,
			}}
		case key != nil:
			entry.ValueFrom = &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
				LocalObjectReference: b.reference(key.Object, variable.Call, problems), Key: key.Name,
			}}
		case !outputs.Known(variable.Text):
			entry.Value = b.Outputs.Add(inliner{b.Subject, snapshot, order[i+1:]}.text(name))
		case !configref.FitsVariable(name, variable.Text):
			problems.Addf(variable.Call, "the value is over 128 KiB, so the container could not start; mount it as a file")
		}
		env = append(env, entry)
	}
	return env
}

// reference returns the name of object, checked against the pod's namespace.
func (b *build) reference(object *configref.Object, call string, problems *problem.List) corev1.LocalObjectReference {
	if _, seen := b.configNames[object]; !seen {
		b.configNames[object] = object.NameFor(&b.Outputs, problems, b.Subject, call, b.namespace)
		b.Config = append(b.Config, object)
	}
	return corev1.LocalObjectReference{Name: b.configNames[object]}
}

// volumeOf returns the name of the volume that holds what m mounts, adding it on first use.
func (b *build) volumeOf(m Mount, problems *problem.List) string {
	// The kubelet mounts an empty directory for a key that is missing, unless the volume lists it.
	id := configVolume{m.Config, m.Key != "" && !m.Config.Managed}
	spec := &b.Template.Spec
	if _, added := b.volumes[id]; !added {
		b.volumes[id] = len(spec.Volumes)
		spec.Volumes = append(spec.Volumes, b.newVolume(m.Config, m.Call, problems))
	}
	volume := spec.Volumes[b.volumes[id]]
	switch {
	case !id.listsKeys:
	case volume.Secret != nil:
		volume.Secret.Items = withItem(volume.Secret.Items, m.Key)
	default:
		volume.ConfigMap.Items = withItem(volume.ConfigMap.Items, m.Key)
	}
	return volume.Name
}

func withItem(items []corev1.KeyToPath, key string) []corev1.KeyToPath {
	return Upsert(items, corev1.KeyToPath{Key: key, Path: key}, func(item corev1.KeyToPath) string { return item.Key })
}

func (b *build) newVolume(object *configref.Object, call string, problems *problem.List) corev1.Volume {
	const leavesRoomForPrefixes = 24
	base := strings.ToLower(string(object.Kind)) + "-" + strings.ReplaceAll(object.Label, ".", "-")
	base = strings.TrimRight(base[:min(len(base), leavesRoomForPrefixes)], "-")
	volume := corev1.Volume{Name: base}
	for n := 2; slices.ContainsFunc(b.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name }); n++ {
		volume.Name = fmt.Sprintf("%s-%d", base, n)
	}
	if reference := b.reference(object, call, problems); object.Kind == configref.KindSecret {
		volume.Secret = &corev1.SecretVolumeSource{SecretName: reference.Name, DefaultMode: b.fileMode}
	} else {
		volume.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: reference, DefaultMode: b.fileMode}
	}
	return volume
}
