package importer

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// hasOneWriter reports whether the input is a claim that only one pod should write to.
func hasOneWriter(in *input) bool {
	modes, _, _ := unstructured.NestedStringSlice(in.Object.Object, "spec", "accessModes")
	return in.Is("v1", "PersistentVolumeClaim") && !slices.Contains(modes, string(corev1.ReadWriteMany)) &&
		(slices.Contains(modes, string(corev1.ReadWriteOnce)) || slices.Contains(modes, string(corev1.ReadWriteOncePod)))
}

// writtenClaim returns the name of such a claim that the pod writes to, or "".
func (s *service) writtenClaim(spec *corev1.PodSpec) string {
	for _, volume := range spec.Volumes {
		claim := volume.PersistentVolumeClaim
		if claim == nil || claim.ReadOnly || !slices.ContainsFunc(s.app.oneWriter[claim.ClaimName], s.workload.mayBeIn) {
			continue
		}
		for _, container := range pod.Containers(spec) {
			if slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name && !m.ReadOnly }) {
				return claim.ClaimName
			}
		}
	}
	return ""
}

// keepOneWriter changes a workload so that two of its pods never have such a claim at once, which the library would refuse.
func (s *service) keepOneWriter(want object) error {
	claim := s.writtenClaim(&podOf(want).Spec)
	if claim == "" {
		return nil
	}
	several := s.app.isScaled(s.workload)
	switch want := want.(type) {
	case *appsv1.Deployment:
		if several = several || ptr.Deref(want.Spec.Replicas, 1) > 1; want.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
			want.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
			s.notef(s.workload, "Its old pod stops before the new one starts, since it writes to a claim that has a single writer.")
		}
	case *appsv1.StatefulSet:
		several = several || ptr.Deref(want.Spec.Replicas, 1) > 1
	case *appsv1.DaemonSet:
		several = true
	case *batchv1.Job:
		several = ptr.Deref(want.Spec.Parallelism, 1) > 1
	case *batchv1.CronJob:
		if several = ptr.Deref(want.Spec.JobTemplate.Spec.Parallelism, 1) > 1; want.Spec.ConcurrencyPolicy == "" {
			want.Spec.ConcurrencyPolicy = batchv1.ForbidConcurrent
			s.notef(s.workload, "Its runs do not overlap, since it writes to a claim that has a single writer.")
		}
	}
	if several {
		return fmt.Errorf("several of its pods write to the claim %s, which has a single writer", claim)
	}
	return nil
}
