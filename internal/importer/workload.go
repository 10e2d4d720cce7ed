package importer

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/gocode"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

// mapWorkload chooses the calls. It need not be complete, since edits follow for what it leaves out.
func (s *service) mapWorkload() error {
	in := s.workload
	want := s.take(in, func() *gocode.Edit { return s.chain.Edit("Edit"+in.GetKind(), reflect.TypeOf(in.typed).Elem()) })
	if err := s.keepOneWriter(want); err != nil {
		return err
	}
	template := podOf(want)
	s.chain = gocode.New("servicedeploy.New", servicedeploy.New, in.name, pulumi.String(template.Spec.Containers[0].Image)).
		AddIf(in.namespace != "", "InNamespace", pulumi.String(in.namespace)).AddIf(s.app.Live, "AdoptExisting")

	var selector *metav1.LabelSelector
	var claims []corev1.PersistentVolumeClaim
	switch want := want.(type) {
	case *appsv1.Deployment:
		selector = want.Spec.Selector
		s.mapReplicas(&want.Spec.Replicas)
		s.mapStrategy(want.Spec.Strategy)
	case *appsv1.StatefulSet:
		selector, claims = want.Spec.Selector, want.Spec.VolumeClaimTemplates
		s.mapReplicas(&want.Spec.Replicas)
		s.chain.AddIf(want.Spec.PodManagementPolicy == appsv1.ParallelPodManagement, "WithParallelStart")
		if want.Spec.ServiceName != in.name+stored.HeadlessSuffix {
			s.parts[0].edit().Set(want.Spec.ServiceName, "Spec", "ServiceName")
		}
	case *appsv1.DaemonSet:
		selector = want.Spec.Selector
	case *batchv1.Job:
		s.mapJob(&want.Spec)
		s.chain.AddIf(ptr.Deref(want.Spec.Suspend, false), "Suspended", true)
		s.notef(in, "A Job's name gets a suffix. It runs again whenever it changes.")
	case *batchv1.CronJob:
		s.mapCronJob(&want.Spec)
	}
	if s.keepsRunning() && (selector == nil || len(selector.MatchExpressions) > 0) {
		return errors.New("its selector is not a plain set of labels")
	}
	selects := cmp.Or(selector, &metav1.LabelSelector{}).MatchLabels
	s.mapMetadata(want, selects)
	port := s.mapServices(&template.Spec, selects)
	s.mapPod(&template.Spec, claims, port)
	return nil
}

func (s *service) mapMetadata(want object, selector map[string]string) {
	template := podOf(want)
	for _, key := range toolLabels {
		if template.Labels[key] != "" && !s.app.selectedBy[key] {
			delete(template.Labels, key)
			s.notef(s.workload, "The pods lose the old tool's label %s.", key)
		}
	}
	labels := maps.Clone(template.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		// The selector's labels reach the pods, the workload and the Services anyway.
		_, selects := selector[key]
		return selects && !slices.ContainsFunc(s.offered, func(in *input) bool {
			return in.GetKind() != "Service" && in.name == s.workload.name && in.typed.GetLabels()[key] != ""
		})
	})
	s.chain.AddIf(selector != nil && !maps.Equal(selector, map[string]string{stored.AppLabel: s.workload.name}), "WithSelector", selector).
		AddIf(len(labels) > 0, "WithLabels", pulumi.ToStringMap(labels)).
		AddIf(len(want.GetAnnotations()) > 0, "WithAnnotations", pulumi.ToStringMap(want.GetAnnotations())).
		AddIf(len(template.Annotations) > 0, "WithPodAnnotations", pulumi.ToStringMap(template.Annotations))
}

func (s *service) mapReplicas(replicas **int32) {
	if s.app.isScaled(s.workload) {
		if s.mapAutoscaler(); *replicas != nil {
			s.notef(s.workload, "The replica count is left to the autoscaler.")
		}
		*replicas = nil
	} else if *replicas != nil {
		s.chain.Add("WithReplicas", int(**replicas))
	}
	s.mapBudget()
}

func (s *service) mapStrategy(strategy appsv1.DeploymentStrategy) {
	isCount := func(n *intstr.IntOrString) bool { return n != nil && n.Type == intstr.Int }
	if rolling := strategy.RollingUpdate; rolling != nil && isCount(rolling.MaxSurge) && isCount(rolling.MaxUnavailable) {
		s.chain.Add("WithRollingUpdate", rolling.MaxSurge.IntValue(), rolling.MaxUnavailable.IntValue())
	}
	s.chain.AddIf(strategy.Type == appsv1.RecreateDeploymentStrategyType, "WithRecreate")
}

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }

func (s *service) mapJob(spec *batchv1.JobSpec) {
	const shortestTTL = 10
	if ttl := spec.TTLSecondsAfterFinished; ttl != nil && *ttl < shortestTTL {
		*ttl = shortestTTL
		s.notef(s.workload, "A finished Job stays for 10 s, so that the update can see how it ended.")
	}
	retries, deadline, ttl := int(*spec.BackoffLimit), ptr.Deref(spec.ActiveDeadlineSeconds, 0), ptr.Deref(spec.TTLSecondsAfterFinished, 0)
	s.chain.AddIf(retries > 0, "WithRetries", retries).
		AddIf(retries > 0 && spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure, "WithRestartOnFailure").
		AddIf(deadline > 0 && !s.sparse, "WithDeadline", seconds(deadline)).
		AddIf(ttl >= shortestTTL, "WithTTL", seconds(ttl)).
		AddIf(spec.CompletionMode != nil, "WithParallelism", int(ptr.Deref(spec.Parallelism, 1)), int(ptr.Deref(spec.Completions, 1)))
}

func (s *service) mapCronJob(spec *batchv1.CronJobSpec) {
	const shortestDeadline = 10
	s.schedule = servicedeploy.Schedule{Cron: spec.Schedule, TimeZone: ptr.Deref(spec.TimeZone, "")}
	if keep := spec.SuccessfulJobsHistoryLimit; keep != nil {
		s.schedule.KeepSucceeded = new(int(*keep))
	}
	if keep := spec.FailedJobsHistoryLimit; keep != nil {
		s.schedule.KeepFailed = new(int(*keep))
	}
	deadline := ptr.Deref(spec.StartingDeadlineSeconds, 0)
	concurrency := cmp.Or(spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	s.chain.AddIf(concurrency != batchv1.ForbidConcurrent, "WithConcurrency", concurrency).
		AddIf(deadline >= shortestDeadline, "WithStartingDeadline", seconds(deadline)).
		AddIf(ptr.Deref(spec.Suspend, false), "Suspended", true)
	s.mapJob(&spec.JobTemplate.Spec)
}

// mapPod is given the port that the main container's probes ask by default.
func (s *service) mapPod(spec *corev1.PodSpec, claims []corev1.PersistentVolumeClaim, port int32) {
	main := s.mapContainer(s.chain, &spec.Containers[0], port, s.keepsRunning())
	main = s.mapClaims(claims, main)
	mapMounts(s.chain, main)
	for _, volume := range spec.Volumes {
		s.chain.Add("WithVolume", volumeChain(volume))
	}
	s.containers = []*gocode.Chain{s.chain}
	for i := 1; i < len(spec.Containers) && s.keepsRunning(); i++ { // In a Job the call would make it a native sidecar.
		s.containers = append(s.containers, s.addContainer("WithSidecar", &spec.Containers[i]))
	}
	for i, container := range spec.InitContainers {
		call := "WithInitContainer"
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			call = "WithNativeSidecar"
		}
		s.initContainers = append(s.initContainers, s.addContainer(call, &spec.InitContainers[i]))
	}
	s.mapAccount(spec.ServiceAccountName)
	if s.sparse {
		return
	}
	for _, secret := range spec.ImagePullSecrets {
		s.chain.Add("WithImagePullSecret", existingSecret(secret.Name))
		s.app.pinned[secret.Name] = true
	}
	grace := seconds(ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
	s.chain.AddIf(grace != time.Minute, "WithTerminationGrace", grace).
		AddIf(spec.PriorityClassName != "", "WithPriorityClass", pulumi.String(spec.PriorityClassName)).
		AddIf(spec.EnableServiceLinks != nil, "WithoutServiceLinks").
		AddIf(ptr.Deref(spec.AutomountServiceAccountToken, false), "WithAPIToken").
		AddIf(len(spec.NodeSelector) > 0, "WithNodeSelector", spec.NodeSelector).
		AddIf(len(spec.Tolerations) > 0, "WithTolerations", gocode.Spread(spec.Tolerations)...)
}

// mapClaims maps a StatefulSet's claim templates, and returns the mounts that are left.
func (s *service) mapClaims(claims []corev1.PersistentVolumeClaim, mounts []corev1.VolumeMount) []corev1.VolumeMount {
	byEdit := slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		return len(claim.Spec.AccessModes) == 0 || !slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == claim.Name })
	})
	if byEdit {
		s.parts[0].edit().Set(slices.Clone(claims), "Spec", "VolumeClaimTemplates")
	}
	for _, claim := range claims {
		if byEdit {
			s.chain.Add("WithVolume", gocode.New("podbuilder.ClaimTemplate", podbuilder.ClaimTemplate, claim.Name))
		} else {
			mounts = s.mapClaim(claim, mounts)
		}
	}
	return mounts
}

func (s *service) mapClaim(claim corev1.PersistentVolumeClaim, mounts []corev1.VolumeMount) []corev1.VolumeMount {
	i := slices.IndexFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == claim.Name })
	storage := servicedeploy.Storage{
		Name: claim.Name, MountPath: mounts[i].MountPath, SubPath: mounts[i].SubPath, Size: claim.Spec.Resources.Requests.Storage().String(),
	}
	if class := claim.Spec.StorageClassName; class != nil {
		storage.Class = cmp.Or(*class, servicedeploy.NoStorageClass)
	}
	if mode := claim.Spec.AccessModes[0]; mode != corev1.ReadWriteOnce {
		storage.AccessMode = mode
	}
	s.chain.Add("WithStorage", storage)
	return slices.Delete(slices.Clone(mounts), i, i+1)
}

func volumeChain(volume corev1.Volume) *gocode.Chain {
	switch claim, host := volume.PersistentVolumeClaim, volume.HostPath; {
	case volume.EmptyDir != nil && *volume.EmptyDir == corev1.EmptyDirVolumeSource{}:
		return gocode.New("podbuilder.EmptyDir", podbuilder.EmptyDir, volume.Name)
	case claim != nil && !claim.ReadOnly:
		return gocode.New("podbuilder.Claim", podbuilder.Claim, volume.Name, pulumi.String(claim.ClaimName))
	case host != nil && host.Type == nil:
		return gocode.New("podbuilder.HostPath", podbuilder.HostPath, volume.Name, host.Path)
	default:
		return gocode.New("podbuilder.NewVolume", podbuilder.NewVolume, volume.Name, volume.VolumeSource)
	}
}
