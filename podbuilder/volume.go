package podbuilder

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// Volume is a named volume of a pod, which its containers mount by that name. Secrets and
// ConfigMaps need none: see [Container.WithSecretFiles].
type Volume opaque.Sealed[volume]

// volume may hold placeholders for its outputs.
type volume struct {
	spec     corev1.Volume
	outputs  outputs.Table
	problems problem.List
}

// NewVolume returns a volume of any source.
func NewVolume(name string, source corev1.VolumeSource) Volume {
	return opaque.Wrap[Volume](volume{spec: corev1.Volume{Name: name, VolumeSource: *source.DeepCopy()}})
}

// EmptyDir returns a scratch volume that lasts as long as the pod.
func EmptyDir(name string) Volume {
	return NewVolume(name, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
}

// Claim returns a volume backed by the named PersistentVolumeClaim.
func Claim(name string, claimName pulumi.StringInput) Volume {
	claim := volume{spec: corev1.Volume{Name: name}}
	text, ok := claim.outputs.Text(&claim.problems, "Claim", claimName)
	if !ok {
		text = "reported" // A valid stand-in, so that validation does not report the mistake again.
	}
	claim.spec.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: text}
	return opaque.Wrap[Volume](claim)
}

// HostPath returns a volume that is a file or folder of the node.
func HostPath(name, path string) Volume {
	return NewVolume(name, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}})
}

// ClaimTemplate stands for the claim that a StatefulSet makes for each pod from its template of that name.
func ClaimTemplate(name string) Volume {
	return opaque.Wrap[Volume](volume{spec: pod.ClaimTemplate(name)})
}
