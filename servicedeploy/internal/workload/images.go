package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// Digests maps the name of a container to the digest of the image that it ran, since a tag can move.
type Digests map[string]string

// DigestsOf reads the pods' statuses. It leaves out an image that no registry gave under that name, such as
// one that was loaded onto the node. Where the pods differ, the oldest counts.
func DigestsOf(pods []corev1.Pod) Digests {
	digests := Digests{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), func(a, b corev1.Pod) int {
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	}) {
		for _, container := range Containers(&pod.Spec) {
			for _, status := range statuses(&pod) {
				named, err := reference.ParseNormalizedNamed(container.Image)
				ran, _ := reference.ParseNormalizedNamed(strings.TrimPrefix(status.ImageID, "docker-pullable://"))
				digested, ok := ran.(reference.Canonical)
				if status.Name == container.Name && err == nil && ok && digested.Name() == named.Name() && canMove(container) {
					digests[container.Name] = digested.Digest().String()
				}
			}
		}
	}
	return digests
}

func canMove(container corev1.Container) bool {
	return !strings.Contains(container.Image, "@") && container.ImagePullPolicy != corev1.PullNever
}

// Moved names a container in which one of the pods runs another image than d has, or returns "".
func (d Digests) Moved(pods []corev1.Pod) string {
	for _, pod := range pods {
		for container, digest := range DigestsOf([]corev1.Pod{pod}) {
			if d[container] != "" && d[container] != digest {
				return container
			}
		}
	}
	return ""
}

// Pin returns a copy of template that names its images by digest.
func (d Digests) Pin(template session.Tree) session.Tree {
	template = runtime.DeepCopyJSON(template)
	for _, path := range []string{"/spec/containers", "/spec/initContainers"} {
		containers, _ := session.Field(template, path).([]any)
		for _, each := range containers {
			if container, _ := each.(session.Tree); d[fmt.Sprint(container["name"])] != "" {
				container["image"] = fmt.Sprint(container["image"], "@", d[fmt.Sprint(container["name"])])
				// The node may still have what the registry has dropped along with the tag.
				container["imagePullPolicy"] = string(corev1.PullIfNotPresent)
			}
		}
	}
	return template
}
