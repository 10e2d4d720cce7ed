package pod

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// defaultUser is the "nonroot" of distroless images.
const defaultUser = 65532

// Security is who a pod runs as, and what it may do.
type Security struct {
	Hardened, APIToken bool
	User               *int
}

// apply sets the user and the token, and what the restricted Pod Security level asks for.
func (s Security) apply(spec *corev1.PodSpec, problems *problem.List) {
	if s.APIToken || s.Hardened {
		spec.AutomountServiceAccountToken = new(s.APIToken)
	}
	if !s.Hardened && s.User == nil {
		return
	}
	user := int64(Count(problems, "WithUser", ptr.Deref(s.User, defaultUser), 0))
	if s.Hardened && user == 0 {
		problems.Addf("WithUser", "WithHardening forbids root; pass another user")
	}
	if s.Hardened || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		// One group for every user, so that services with different users can share a pod or a volume.
		spec.SecurityContext.FSGroup = new(int64(defaultUser))
		spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	}
	const tmpVolume = "writable-tmp"
	needsTmp := false
	for _, container := range Containers(spec) {
		container.SecurityContext = &corev1.SecurityContext{RunAsUser: new(user), RunAsGroup: new(user)}
		if !s.Hardened {
			continue
		}
		container.SecurityContext.RunAsNonRoot = new(true)
		container.SecurityContext.ReadOnlyRootFilesystem = new(true)
		container.SecurityContext.AllowPrivilegeEscalation = new(false)
		container.SecurityContext.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == "/tmp" }) {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: tmpVolume, MountPath: "/tmp"})
			needsTmp = true
		}
	}
	if needsTmp {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: tmpVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
}
