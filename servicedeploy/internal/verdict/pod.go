package verdict

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

const cannotStart = "the container could not be started"

var (
	// imageAbsent matches what containerd, CRI-O and Docker say of a missing
	// image. Docker Hub's "does not exist or may require authorization" is left
	// to the grace, since a pull secret may be on its way.
	imageAbsent = regexp.MustCompile(`(?i)code = NotFound|manifest unknown|name unknown|manifest for \S+ not found|` +
		`failed to resolve (reference|image)\b.*: not found`)
	// nodeIsSlow matches what a kubelet says of a container runtime or a CSI driver
	// that is busy or still starting. It tries again, and can take minutes to succeed.
	nodeIsSlow = regexp.MustCompile(`context deadline exceeded|context canceled|code = (DeadlineExceeded|Unavailable|Aborted)|` +
		`is reserved|not found in the list of registered CSI drivers|timed out waiting for the condition`)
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
		!slices.ContainsFunc(ContainersOf(pod), func(c Container) bool { return c.role != initializer && !c.Running() })
}

func (j *Judge) podFindings(pod *corev1.Pod, s Snapshot) []Finding {
	if f, ok := disruption(pod); ok {
		// Its containers' statuses are stale, or only show that it is being stopped.
		return []Finding{f}
	}
	if c := podCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
		return []Finding{{
			Reason: Unschedulable, Detail: c.Message,
			grace: j.limits.UnschedulableGrace, Pod: pod, warns: true,
		}}
	}
	var findings []Finding
	for _, c := range ContainersOf(pod) {
		if f, ok := j.stuck(c, s.Events); ok {
			findings = append(findings, f)
			continue
		}
		crash, crashed := j.crash(c, s)
		if crashed {
			findings = append(findings, crash)
		}
		// A kill by a probe is reported already, so the failing probe would only repeat it.
		if f, ok := j.unready(c, s); ok && crash.Reason != ProbeFailing {
			findings = append(findings, f)
		}
	}
	if len(findings) == 0 {
		if event := failingMount(pod, s.Events); event != nil {
			f := Finding{Reason: FailedMount, Detail: event.Message, Pod: pod, grace: j.limits.Grace}
			f.postponed = !keepsRecurring(event, s, j.limits.Grace)
			if nodeIsSlow.MatchString(event.Message) {
				f.waitForNode()
			}
			findings = append(findings, f)
		}
	}
	if f, ok := j.closedGate(pod); ok {
		findings = append(findings, f)
	}
	return findings
}

// closedGate reports the first readiness gate that holds back a pod whose containers are ready.
func (j *Judge) closedGate(pod *corev1.Pod) (Finding, bool) {
	if slices.ContainsFunc(ContainersOf(pod), func(c Container) bool { return c.role != initializer && !c.Status.Ready }) {
		return Finding{}, false
	}
	for _, gate := range pod.Spec.ReadinessGates {
		c := podCondition(pod, gate.ConditionType)
		if c.Status == corev1.ConditionTrue {
			continue
		}
		f := Finding{Reason: ReadinessGate, Detail: Join(c.Reason, c.Message), Pod: pod, warns: true}
		// Patience does not apply, since a controller outside the pod opens the gate.
		j.limitByProbeGrace(&f)
		f.Message = fmt.Sprintf("the readiness gate %s is %s",
			gate.ConditionType, cmp.Or(string(c.Status), "not set: check that its controller runs"))
		f.Hint = string(gate.ConditionType)
		// Every gate starts out unset, which is not yet a failure.
		f.postponed = c.Status == "" && j.limits.ProbeGrace == 0
		return f, true
	}
	return Finding{}, false
}

// stuck reports a container that the kubelet cannot get to run.
func (j *Judge) stuck(c Container, events []corev1.Event) (Finding, bool) {
	waiting := c.Status.State.Waiting
	if waiting == nil {
		return Finding{}, false
	}
	f := c.newFinding(waiting.Reason, "", 0)
	switch waiting.Reason {
	case InvalidImageName, ImageNeverPull:
		f.Detail = waiting.Message
	case CreateContainer, "CreateContainerRuntimeError":
		// The runtime's error can quote the command and the environment, so it is masked as output.
		f.Reason, f.Message, f.Output = CreateContainer, "the container could not be created", waiting.Message
	case RunContainer:
		f.Message, f.Output = cannotStart, waiting.Message
	case ContainerConfig:
		f.Detail, f.grace = waiting.Message, j.limits.Grace
	case ImagePull, "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		f = j.failingPull(c, waiting, events)
	default:
		return Finding{}, false
	}
	if nodeIsSlow.MatchString(f.Output) {
		f.waitForNode()
	}
	return f, true
}

// waitForNode turns a finding into a warning, since a slow node recovers. If the cause then changes, its grace starts anew.
func (f *Finding) waitForNode() {
	f.grace, f.warns, f.stage = waitopts.Forever, true, "slow node"
}

func (j *Judge) failingPull(c Container, waiting *corev1.ContainerStateWaiting, events []corev1.Event) Finding {
	message := waiting.Message
	failed := c.latestEvent(events, func(e *corev1.Event) bool { return strings.HasPrefix(e.Message, "Failed to pull image") })
	// Before Kubernetes 1.32, a back-off names its cause only in an event.
	if failed != nil && waiting.Reason == "ImagePullBackOff" && !strings.Contains(message, ImagePull) {
		message = failed.Message
	}
	f := c.newFinding(ImagePull, "", j.limits.Grace)
	f.Detail = message
	if imageAbsent.MatchString(message) {
		f.Reason, f.grace = ImageNotFound, 0
	}
	// The status keeps the old error while a new pull, which may be long, is under way.
	if pulling := c.latestEvent(events, func(e *corev1.Event) bool { return e.Reason == eventPulling }); pulling != nil && failed != nil {
		f.postponed = LastSeen(pulling).After(LastSeen(failed))
	}
	return f
}

// failingMount returns a pod's FailedMount event, unless the pod has since got further.
func failingMount(pod *corev1.Pod, events []corev1.Event) *corev1.Event {
	if podCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue ||
		slices.ContainsFunc(ContainersOf(pod), Container.HasRun) ||
		latestEvent(events, pod.UID, func(e *corev1.Event) bool { return e.Reason == eventPulling }) != nil {
		return nil
	}
	return latestEvent(events, pod.UID, func(e *corev1.Event) bool { return e.Reason == FailedMount })
}

// keepsRecurring says whether a mount still fails. The kubelet sends no event when a mount succeeds, but repeats a
// failure at doubling intervals. So the failures must span half the grace, and the next one must not be overdue.
func keepsRecurring(latest *corev1.Event, s Snapshot, grace time.Duration) bool {
	var lasted time.Duration
	for i := range s.Events {
		e := &s.Events[i]
		if e.InvolvedObject.UID == latest.InvolvedObject.UID && e.Reason == latest.Reason && !nodeIsSlow.MatchString(e.Message) {
			lasted = max(lasted, LastSeen(latest).Sub(firstSeen(e)))
		}
	}
	return grace == 0 || lasted >= grace/2 && s.Time.Sub(LastSeen(latest))-lasted <= grace
}
