package rollout

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

type role int

const (
	regular role = iota
	// initializer runs to completion before the others.
	initializer
	// sidecar is an init container that keeps running.
	sidecar
)

// container joins a container's spec and status.
type container struct {
	pod    *corev1.Pod
	spec   *corev1.Container
	status *corev1.ContainerStatus
	role   role
}

// containersOf lists init containers first. One without a status gets an empty one.
func containersOf(pod *corev1.Pod) []container {
	var all []container
	add := func(spec *corev1.Container, statuses []corev1.ContainerStatus, r role) {
		status := &corev1.ContainerStatus{}
		for i := range statuses {
			if statuses[i].Name == spec.Name {
				status = &statuses[i]
			}
		}
		all = append(all, container{pod, spec, status, r})
	}
	for i := range pod.Spec.InitContainers {
		spec, r := &pod.Spec.InitContainers[i], initializer
		if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			r = sidecar
		}
		add(spec, pod.Status.InitContainerStatuses, r)
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i], pod.Status.ContainerStatuses, regular)
	}
	return all
}

// runKey is one run of one container.
type runKey struct {
	containerKey
	restarts int32
}

func (c container) runKey() runKey {
	return runKey{containerKey{c.pod.UID, c.spec.Name}, c.status.RestartCount}
}

// lastExit returns the end of the latest run that has ended, or nil.
func (c container) lastExit() *corev1.ContainerStateTerminated {
	if exit := c.status.State.Terminated; exit != nil {
		return exit
	}
	return c.status.LastTerminationState.Terminated
}

func (c container) running() bool { return c.status.State.Running != nil }

func (c container) hasRun() bool { return c.running() || c.lastExit() != nil }

// started returns when a run began, or the zero time.
func (c container) started(run logSource) time.Time {
	if c.running() && run != previousRun {
		return c.status.State.Running.StartedAt.Time
	}
	if exit := c.lastExit(); exit != nil {
		return exit.StartedAt.Time
	}
	return time.Time{}
}

// completed says that the container was meant to end, and ended well.
func (c container) completed() bool {
	exit := c.status.State.Terminated
	if exit == nil || exit.ExitCode != 0 {
		return false
	}
	policy := c.pod.Spec.RestartPolicy
	return c.role == initializer || policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure
}

func (c container) finding(reason Reason, message string, patience time.Duration) finding {
	return finding{
		Problem:  Problem{Reason: reason, Message: message, Pod: c.pod.Name, Container: c.spec.Name, Restarts: c.status.RestartCount},
		patience: patience,
		pod:      c.pod,
	}
}

// latestEvent returns the newest event with this reason about this container, or nil.
func (c container) latestEvent(events []corev1.Event, reason string) *corev1.Event {
	return latestEvent(events, c.pod.UID, func(e *corev1.Event) bool {
		return e.Reason == reason && eventContainer(e) == c.spec.Name
	})
}
