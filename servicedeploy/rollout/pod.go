package rollout

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const cannotStart = "the container could not be started"

var (
	// imageAbsent matches what containerd, CRI-O and Docker say of a missing
	// image. Docker Hub's "does not exist or may require authorization" is left
	// to the grace, since a pull secret may be on its way.
	imageAbsent = regexp.MustCompile(`(?i)code = NotFound|manifest unknown|name unknown|manifest for \S+ not found|failed to resolve (reference|image)\b.*: not found`)
	// probeDigest matches only words that are the kubelet's own.
	probeDigest = regexp.MustCompile(`^(Readiness|Liveness|Startup) probe (failed|errored)(: HTTP probe failed with statuscode: \d{3})?`)
)

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func podReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(containersOf(pod), func(c container) bool { return c.role != initializer && !c.running() })
}

func (j *judge) podFindings(pod *corev1.Pod, s Snapshot) []finding {
	if c := podCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
		return []finding{{
			Problem:  Problem{Reason: ReasonUnschedulable, Message: c.Message, Pod: pod.Name},
			patience: j.limits.unschedulable, hint: c.Message, pod: pod,
		}}
	}
	var findings []finding
	for _, c := range containersOf(pod) {
		if f, ok := j.stuck(c, s.Events); ok {
			findings = append(findings, f)
			continue
		}
		if f, ok := j.crash(c); ok {
			findings = append(findings, f)
		}
		if f, ok := j.unready(c, s.Events); ok {
			findings = append(findings, f)
		}
	}
	if len(findings) == 0 {
		if event := failingMount(pod, s.Events); event != nil {
			findings = append(findings, finding{
				Problem:  Problem{Reason: ReasonFailedMount, Message: event.Message, Pod: pod.Name},
				patience: j.limits.grace, hint: event.Message, pod: pod,
				held: !keepsRecurring(event, s, j.limits.grace),
			})
		}
	}
	return findings
}

// stuck reports a container that the kubelet cannot get to run.
func (j *judge) stuck(c container, events []corev1.Event) (finding, bool) {
	waiting := c.status.State.Waiting
	if waiting == nil {
		return finding{}, false
	}
	var f finding
	switch reason := Reason(waiting.Reason); reason {
	case ReasonInvalidImageName, ReasonImageNeverPull:
		f = c.finding(reason, waiting.Message, 0)
	case ReasonCreateContainer, "CreateContainerRuntimeError":
		// The runtime's error can quote the command and the environment.
		f = c.finding(ReasonCreateContainer, "the container could not be created", 0)
		f.output = waiting.Message
	case ReasonRunContainer:
		f = c.finding(reason, cannotStart, 0)
		f.output = waiting.Message
	case ReasonContainerConfig:
		f = c.finding(reason, waiting.Message, j.limits.grace)
		f.hint = waiting.Message
	case ReasonImagePull, "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		f = j.failingPull(c, waiting, events)
	default:
		return finding{}, false
	}
	return f, true
}

func (j *judge) failingPull(c container, waiting *corev1.ContainerStateWaiting, events []corev1.Event) finding {
	message := waiting.Message
	failed := latestEvent(events, c.pod.UID, func(e *corev1.Event) bool {
		return eventContainer(e) == c.spec.Name && strings.HasPrefix(e.Message, "Failed to pull image")
	})
	// Before Kubernetes 1.32, a back-off names its cause only in an event.
	if failed != nil && waiting.Reason == "ImagePullBackOff" && !strings.Contains(message, string(ReasonImagePull)) {
		message = failed.Message
	}
	f := c.finding(ReasonImagePull, message, j.limits.grace)
	f.hint = message
	if imageAbsent.MatchString(message) {
		f.Reason, f.patience = ReasonImageNotFound, 0
	}
	// The status keeps the old error while a new pull, which may be long, is under way.
	if pulling := c.latestEvent(events, eventPulling); pulling != nil && failed != nil {
		f.held = lastSeen(pulling).After(lastSeen(failed))
	}
	return f
}

// unready reports a running container that has not passed its probes.
func (j *judge) unready(c container, events []corev1.Event) (finding, bool) {
	if !c.running() || c.status.Ready || (c.spec.ReadinessProbe == nil && c.spec.StartupProbe == nil) {
		return finding{}, false
	}
	f := c.finding(ReasonProbeFailing, "the container has not passed its probes", j.limits.probe)
	f.logs = latestRun
	if event := c.latestEvent(events, "Unhealthy"); event != nil {
		f.output, f.hint = event.Message, probeDigest.FindString(event.Message)
	} else {
		// Every container starts out unready, which is not yet a failure.
		f.held = j.limits.probe == 0
	}
	return f, true
}

// failingMount returns a pod's FailedMount event, unless the pod has since got further.
func failingMount(pod *corev1.Pod, events []corev1.Event) *corev1.Event {
	if podCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue ||
		slices.ContainsFunc(containersOf(pod), container.hasRun) ||
		latestEvent(events, pod.UID, func(e *corev1.Event) bool { return e.Reason == eventPulling }) != nil {
		return nil
	}
	return latestEvent(events, pod.UID, func(e *corev1.Event) bool { return e.Reason == string(ReasonFailedMount) })
}

// keepsRecurring tells a mount that still fails from one that has healed, which
// no event says. The kubelet repeats a failure at doubling intervals, so it must
// have gone on for half the grace, and its next repeat must not be overdue.
func keepsRecurring(latest *corev1.Event, s Snapshot, grace time.Duration) bool {
	var lasted time.Duration
	for i := range s.Events {
		if e := &s.Events[i]; e.InvolvedObject.UID == latest.InvolvedObject.UID && e.Reason == latest.Reason {
			lasted = max(lasted, lastSeen(latest).Sub(firstSeen(e)))
		}
	}
	return grace == 0 || lasted >= grace/2 && s.Time.Sub(lastSeen(latest))-lasted <= grace
}
