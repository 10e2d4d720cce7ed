package pod

import (
	"cmp"
	"math"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// defaultUser is the "nonroot" of distroless images.
const defaultUser = 65532

// ClusterUser is a user that the cluster or the image chooses.
const ClusterUser = math.MinInt32

// Security is who a pod runs as, and what it may do.
type Security struct {
	Hardened, APIToken   bool
	User, Group, FSGroup *int
}

// apply sets the user and the token, and what the restricted Pod Security level asks for.
func (s Security) apply(spec *corev1.PodSpec, problems *problem.List) {
	if s.APIToken || s.Hardened {
		spec.AutomountServiceAccountToken = new(s.APIToken)
	}
	id := func(call string, given, fallback *int) *int64 {
		if given = cmp.Or(given, fallback); given == nil {
			return nil
		}
		return new(int64(Count(problems, call, *given, 0)))
	}
	var hardenedUser, sharedGroup *int
	if ptr.Deref(s.User, 0) == ClusterUser {
		s.User = nil
	} else if s.Hardened {
		hardenedUser = new(defaultUser)
	}
	if hardenedUser != nil || s.User != nil && len(Claims(spec)) > 0 {
		// One group for every user, so that services with different users can share a pod or a volume.
		sharedGroup = new(defaultUser)
	}
	user := id("WithUser", s.User, hardenedUser)
	group := cmp.Or(id("WithUser", s.Group, nil), user)
	if s.Hardened && user != nil && *user == 0 {
		problems.Addf("WithUser", "WithHardening forbids root; pass another user")
	}
	if spec.SecurityContext.FSGroup = id("WithFSGroup", s.FSGroup, sharedGroup); spec.SecurityContext.FSGroup != nil {
		spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	}
	if group == nil && !s.Hardened {
		return
	}
	const tmpVolume = "writable-tmp"
	needsTmp := false
	for _, container := range Containers(spec) {
		added := ptr.Deref(container.SecurityContext, corev1.SecurityContext{}).Capabilities
		// A copy for each, so that an edit of one leaves the others alone.
		container.SecurityContext = (&corev1.SecurityContext{RunAsUser: user, RunAsGroup: group, Capabilities: added}).DeepCopy()
		if !s.Hardened {
			continue
		}
		container.SecurityContext.RunAsNonRoot = new(true)
		container.SecurityContext.ReadOnlyRootFilesystem = new(true)
		container.SecurityContext.AllowPrivilegeEscalation = new(false)
		kept := ptr.Deref(added, corev1.Capabilities{}).Add
		container.SecurityContext.Capabilities = &corev1.Capabilities{Add: kept, Drop: []corev1.Capability{"ALL"}}
		if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == "/tmp" }) {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: tmpVolume, MountPath: "/tmp"})
			needsTmp = true
		}
	}
	if needsTmp {
		empty := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: tmpVolume, VolumeSource: empty})
	}
}
