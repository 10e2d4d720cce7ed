package checks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const targetVariable = "TARGET_URL"

// commandFaults are the reasons that blame the check's command or its image, even if no container has run.
var commandFaults = []rollout.Reason{
	rollout.ReasonImageNotFound, rollout.ReasonInvalidImageName, rollout.ReasonImageNeverPull,
	rollout.ReasonContainerConfig, rollout.ReasonCreateContainer, rollout.ReasonRunContainer,
}

func (c Checker) command(ctx context.Context, spec checkspec.Spec, target *corev1.Pod) *miss {
	address, remove, err := c.expose(ctx, target)
	defer remove()
	if err != nil {
		return &miss{pod: target, expected: "a way from a Job to the pod", got: "none", gotText: causeOf(err), trouble: true}
	}
	options := c.Options
	options.Timeout = spec.Limit()
	pod := c.commandPod(spec.Command, address)
	pod.Labels, _ = c.Workload.OutsideServices(ctx, c.Session, labels.Merge(pod.Labels, labels.Set{stored.CheckLabel: c.Service}))
	m := judgeJob(c.Run(ctx, "check", pod, options))
	if m != nil && !InMesh(*target) { // There, any of the new pods may have answered.
		m.pod = target
	}
	return m
}

func judgeJob(pods []corev1.Pod, err error) *miss {
	report, ok := errors.AsType[*rollout.Error](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return &miss{expected: "a Job", got: "none", gotText: causeOf(err), trouble: true}
	case report.Reason == rollout.ReasonJobFailed && report.ExitCode != nil && len(report.Logs) > 0:
		return &miss{expected: "exit code 0", got: fmt.Sprint("exit code ", *report.ExitCode), logs: report.Logs}
	}
	got := fmt.Sprintf("%s: %s", report.Reason, strings.Join(append([]string{report.Message}, report.Notes...), "; "))
	if report.ExitCode != nil {
		got = fmt.Sprintf("exit code %d (%s)", *report.ExitCode, got)
	}
	// A pod that the cluster never started, or a wait that lost sight of it, proves nothing.
	ran := slices.ContainsFunc(pods, workload.HasRun) || report.ExitCode != nil || slices.Contains(commandFaults, report.Reason)
	unseen := cluster.IsInfrastructure(err) || report.Reason == rollout.ReasonAccessDenied || report.Reason == rollout.ReasonAPIError
	return &miss{expected: "exit code 0", got: got, logs: report.Logs, trouble: !ran || unseen}
}

// commandPod is the release's pod, with nothing but the main container. It keeps the labels by which other
// services admit this one. It mounts no claim, which may have a single writer and holds real data.
func (c Checker) commandPod(command *checkspec.Command, address string) corev1.PodTemplateSpec {
	pod := *c.Workload.Spec.Template.DeepCopy()
	for key := range c.Selector {
		delete(pod.Labels, key)
	}
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, "prometheus.io/") })

	spec := &pod.Spec
	main := spec.Containers[max(slices.IndexFunc(spec.Containers, func(each corev1.Container) bool { return each.Name == c.Container }), 0)]
	main.Command, main.Args = command.Words, nil
	main.Ports, main.StartupProbe, main.ReadinessProbe, main.LivenessProbe, main.Lifecycle = nil, nil, nil, nil, nil
	if command.Image != "" {
		main.Image, main.ImagePullPolicy, main.WorkingDir = command.Image, "", ""
	}
	if address != "" {
		main.Env = slices.DeleteFunc(main.Env, func(variable corev1.EnvVar) bool { return variable.Name == targetVariable })
		main.Env = append(main.Env, corev1.EnvVar{Name: targetVariable, Value: address})
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil ||
			!slices.ContainsFunc(main.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name })
	})
	main.VolumeMounts = slices.DeleteFunc(main.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return !slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
	})
	main.VolumeDevices = nil
	if spec.Affinity != nil {
		spec.Affinity.PodAntiAffinity = nil // The service may have a pod on every node.
	}
	spec.Containers, spec.InitContainers, spec.ReadinessGates, spec.TopologySpreadConstraints = []corev1.Container{main}, nil, nil, nil
	return pod
}
