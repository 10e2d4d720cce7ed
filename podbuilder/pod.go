package podbuilder

import (
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
)

// Pod describes a pod.
type Pod opaque.Box[pod.Pod]

// New starts a pod. A Deployment made from it selects app=name.
func New(name string) *Pod { return opaque.New[Pod](pod.Pod{Name: name}) }

func (p *Pod) model() *pod.Pod { return opaque.State(p) }

func (p *Pod) add(call string, role pod.Role, container *Container) *Pod {
	if m := p.model(); container == nil {
		m.Problems.Addf(call, "the container is nil; make one with podbuilder.NewContainer")
	} else {
		m.Parts = append(m.Parts, pod.Part{Role: role, Container: container.model().Clone()})
	}
	return p
}

// Clone returns an independent copy.
func (p *Pod) Clone() *Pod { return opaque.New[Pod](p.model().Clone()) }

// InNamespace says where the pod will run, so that a Secret or ConfigMap from another namespace is
// an error. The specs carry no namespace: set it on the workload too.
func (p *Pod) InNamespace(namespace pulumi.StringInput) *Pod {
	m := p.model()
	m.Namespace, _ = configref.Namespace(&m.Outputs, &m.Problems, namespace)
	return p
}

// WithContainer adds a main container. A Job finishes when its main containers do.
func (p *Pod) WithContainer(container *Container) *Pod {
	return p.add("WithContainer", pod.Main, container)
}

// WithSidecar adds a container that runs beside the main ones. In a Job or CronJob it becomes a
// native sidecar, so that the Job can finish.
func (p *Pod) WithSidecar(container *Container) *Pod {
	return p.add("WithSidecar", pod.Sidecar, container)
}

// WithNativeSidecar adds a container that starts in order with the init containers, and stops
// after the main ones.
func (p *Pod) WithNativeSidecar(container *Container) *Pod {
	return p.add("WithNativeSidecar", pod.NativeSidecar, container)
}

// WithInitContainer adds a container that must finish before the next one starts.
func (p *Pod) WithInitContainer(container *Container) *Pod {
	return p.add("WithInitContainer", pod.Init, container)
}

// WithVolume adds a volume for any number of containers to mount. It replaces one of the same name.
func (p *Pod) WithVolume(volume Volume) *Pod {
	m, added := p.model(), opaque.Value(volume)
	m.Outputs.Include(added.outputs)
	m.Problems.Include("WithVolume", added.problems)
	m.Volumes = pod.Upsert(m.Volumes, added.spec, func(v corev1.Volume) string { return v.Name })
	return p
}

// WithImagePullSecret adds a registry login to pull images with.
func (p *Pod) WithImagePullSecret(secret secrets.Source) *Pod {
	const call = "WithImagePullSecret"
	switch m, object := p.model(), configref.OfSecret(secret); {
	case !object.Usable(&m.Problems, call):
	case object.Type != "" && object.Type != corev1.SecretTypeDockerConfigJson:
		m.Problems.Addf(call, "%s is not a registry login, so the kubelet would ignore it; make it with secrets.NewRegistry", object)
	case !slices.Contains(m.PullSecrets, object):
		m.PullSecrets = append(m.PullSecrets, object)
	}
	return p
}

// WithServiceAccount runs the pod as an account that exists already.
func (p *Pod) WithServiceAccount(name pulumi.StringInput) *Pod {
	m := p.model()
	text, ok := m.Outputs.Text(&m.Problems, "WithServiceAccount", name)
	if ok && text == "" {
		m.Problems.Addf("WithServiceAccount", "the name is empty; pass one, or leave the call out")
	}
	m.ServiceAccount = text
	return p
}

// WithLabels adds labels to the pod. The label app is the selector, and cannot be set.
func (p *Pod) WithLabels(labels pulumi.StringMap) *Pod {
	m := p.model()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !stored.ReservedLabel(key) {
			m.AddPublic("WithLabels", &m.Labels, pulumi.StringMap{key: labels[key]})
		} else if text, _ := outputs.Plain(labels[key]); key != stored.AppLabel || text != m.Name {
			m.Problems.Addf("WithLabels", "the label %q selects the pods and cannot be set; use another key", key)
		}
	}
	return p
}

// WithPodAnnotations adds annotations to the pod.
func (p *Pod) WithPodAnnotations(annotations pulumi.StringMap) *Pod {
	m := p.model()
	m.AddPublic("WithPodAnnotations", &m.Annotations, annotations)
	return p
}

// WithNodeSelector adds labels that a node must have to run the pod.
func (p *Pod) WithNodeSelector(labels map[string]string) *Pod {
	m := p.model()
	m.NodeSelector = pod.Union(m.NodeSelector, labels)
	return p
}

// WithTolerations adds taints that the pod tolerates.
func (p *Pod) WithTolerations(tolerations ...corev1.Toleration) *Pod {
	for _, toleration := range tolerations {
		p.model().Tolerations = append(p.model().Tolerations, *toleration.DeepCopy())
	}
	return p
}

// WithTerminationGrace sets how long the pod has to stop. The default is 60 seconds.
func (p *Pod) WithTerminationGrace(grace time.Duration) *Pod {
	p.model().Grace = &grace
	return p
}

// WithPriorityClass gives the pods the priority of a PriorityClass that exists already.
func (p *Pod) WithPriorityClass(name pulumi.StringInput) *Pod {
	m := p.model()
	m.PriorityClass, _ = m.Outputs.Text(&m.Problems, "WithPriorityClass", name)
	return p
}

// WithoutServiceLinks keeps Kubernetes from setting variables such as DB_PORT=tcp://... for each Service in
// the namespace.
func (p *Pod) WithoutServiceLinks() *Pod {
	p.model().NoServiceLinks = true
	return p
}

// WithFileMode sets the mode, such as 0o440, of the files from Secrets and ConfigMaps. The default is 0o644.
func (p *Pod) WithFileMode(mode int) *Pod {
	p.model().FileMode = &mode
	return p
}

// WithHardening meets the restricted Pod Security level. Every container runs as user 65532 with
// no capabilities, a read-only root and a writable /tmp, and the pod gets no API token.
func (p *Pod) WithHardening() *Pod {
	p.model().Security.Hardened = true
	return p
}

// WithUser runs every container as that user. One group may follow, as in WithUser(1000, 2000). The
// default group has the user's id.
func (p *Pod) WithUser(id int, group ...int) *Pod {
	m := p.model()
	m.Security.User = &id
	if len(group) > 1 {
		m.Problems.Addf("WithUser", "a container runs as one group; pass one, and add another with WithFSGroup")
	} else if len(group) == 1 {
		m.Security.Group = new(group[0])
	}
	return p
}

// WithFSGroup gives the pod's volumes to the group id, and puts every container in that group too.
func (p *Pod) WithFSGroup(id int) *Pod {
	p.model().Security.FSGroup = &id
	return p
}

// WithAPIToken mounts the service account's token, also under WithHardening.
func (p *Pod) WithAPIToken() *Pod {
	p.model().Security.APIToken = true
	return p
}

// EditPod changes any field of the pod, after every other call has had its effect.
func (p *Pod) EditPod(edit func(*corev1.PodSpec)) *Pod {
	pod.AddEdit(&p.model().Problems, "EditPod", &p.model().Edits, edit)
	return p
}

// Placeholder returns text that stands for value in a string field set by an edit of this pod or
// its containers. Call it before the edit runs, not inside it.
func (p *Pod) Placeholder(value pulumi.StringInput) string {
	text, _ := p.model().Outputs.Text(&p.model().Problems, "Placeholder", value)
	return text
}
