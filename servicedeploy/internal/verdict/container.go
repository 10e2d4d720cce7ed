package verdict

import (
	"strings"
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

// Container joins a container's spec and status.
type Container struct {
	Pod    *corev1.Pod
	Spec   *corev1.Container
	Status *corev1.ContainerStatus
	role   role
}

// ContainersOf lists init containers first. One without a status gets an empty one.
func ContainersOf(pod *corev1.Pod) []Container {
	var all []Container
	add := func(spec *corev1.Container, statuses []corev1.ContainerStatus, r role) {
		status := &corev1.ContainerStatus{}
		for i := range statuses {
			if statuses[i].Name == spec.Name {
				status = &statuses[i]
			}
		}
		all = append(all, Container{pod, spec, status, r})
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

// RunKey is one run of one container.
type RunKey struct {
	containerKey
	restarts int32
}

func (c Container) key() containerKey { return containerKey{c.Pod.UID, c.Spec.Name} }

func (c Container) RunKey() RunKey {
	return RunKey{c.key(), c.Status.RestartCount}
}

// lastExit returns the end of the latest run that has ended, or nil.
func (c Container) lastExit() *corev1.ContainerStateTerminated {
	if exit := c.Status.State.Terminated; exit != nil {
		return exit
	}
	return c.Status.LastTerminationState.Terminated
}

func (c Container) Running() bool { return c.Status.State.Running != nil }

func (c Container) HasRun() bool { return c.Running() || c.lastExit() != nil }

// Started returns when a run began, or the zero time.
func (c Container) Started(run Run) time.Time {
	if c.Running() && run != PreviousRun {
		return c.Status.State.Running.StartedAt.Time
	}
	if exit := c.lastExit(); exit != nil {
		return exit.StartedAt.Time
	}
	return time.Time{}
}

// completed says that the container was meant to end, and ended well.
func (c Container) completed() bool {
	exit := c.Status.State.Terminated
	if exit == nil || exit.ExitCode != 0 {
		return false
	}
	return c.role == initializer || runsToCompletion(c.Pod)
}

func runsToCompletion(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

func (c Container) newFinding(reason string, message string, grace time.Duration) Finding {
	return Finding{
		Reason: reason, Message: message, Pod: c.Pod, Container: c.Spec.Name, Restarts: c.Status.RestartCount, grace: grace,
	}
}

// latestEvent returns the newest event about this container that matches, or nil.
func (c Container) latestEvent(events []corev1.Event, match func(*corev1.Event) bool) *corev1.Event {
	return latestEvent(events, c.Pod.UID, func(e *corev1.Event) bool {
		// The path reads "spec.containers{name}".
		_, name, _ := strings.Cut(e.InvolvedObject.FieldPath, "{")
		return strings.TrimSuffix(name, "}") == c.Spec.Name && match(e)
	})
}
