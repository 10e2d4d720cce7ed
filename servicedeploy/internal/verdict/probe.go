package verdict

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// The kinds of probe, as the kubelet's events spell them.
const (
	startup   = "startup"
	liveness  = "liveness"
	readiness = "readiness"
)

// The exit codes of a process that a signal ended.
const exitSIGKILL, exitSIGTERM = 137, 143

var (
	// probeFailure matches the kubelet's fixed text, which needs no masking, and none of the probe's output.
	probeFailure = regexp.MustCompile(`^(?:\(combined from similar events\): )?` +
		`((Readiness|Liveness|Startup) probe (?:failed|errored)(?:: (HTTP probe failed with statuscode: \d{3}))?)`)
	probeKill = regexp.MustCompile(`failed (startup|liveness) probe`)
)

func (c Container) probe(kind string) *corev1.Probe {
	return map[string]*corev1.Probe{startup: c.Spec.StartupProbe, liveness: c.Spec.LivenessProbe, readiness: c.Spec.ReadinessProbe}[kind]
}

// awaitsStartup says that the container runs, and has not passed its startup probe.
func (c Container) awaitsStartup() bool {
	return c.Running() && c.Spec.StartupProbe != nil && !ptr.Deref(c.Status.Started, false)
}

// unready reports a running container that has not passed its probes.
func (j *Judge) unready(c Container, s Snapshot) (Finding, bool) {
	kind := readiness
	if c.awaitsStartup() {
		kind = startup
	}
	probe := c.probe(kind)
	if !c.Running() || c.Status.Ready || probe == nil {
		return Finding{}, false
	}
	f := c.newFinding(ProbeFailing, "the container has not passed its "+kind+" probe", waitopts.Forever)
	f.Logs, f.warns = LatestRun, true
	f.expectedUntil = c.Started(LatestRun).Add(seconds(probe.InitialDelaySeconds))
	if answered := c.explainProbe(&f, kind, s.Events); !answered {
		// Every container starts out unready, which is not yet a failure.
		f.postponed = j.limits.ProbeGrace == 0
	}
	j.limitProbe(&f, c, false)
	return f, true
}

// explainProbe adds what the probe checks and how it last failed. It returns false if no event shows a failure.
func (c Container) explainProbe(f *Finding, kind string, events []corev1.Event) bool {
	f.Detail, f.Output = describeProbe(c.probe(kind)), ""
	event := c.latestEvent(events, func(e *corev1.Event) bool {
		words := probeFailure.FindStringSubmatch(e.Message)
		return e.Reason == "Unhealthy" && (words == nil || strings.EqualFold(words[2], kind))
	})
	if event == nil {
		return false
	}
	f.Output = event.Message
	if words := probeFailure.FindStringSubmatch(event.Message); words != nil {
		f.Hint, f.Output = words[1], strings.TrimLeft(event.Message[len(words[0]):], ": ")
		f.Detail = Join(f.Detail, words[3])
	}
	return true
}

func describeProbe(probe *corev1.Probe) string {
	switch {
	case probe == nil:
		return ""
	case probe.HTTPGet != nil:
		// The query, like a command's arguments, may hold a secret.
		route, _, _ := strings.Cut(probe.HTTPGet.Path, "?")
		return fmt.Sprintf("GET %s on port %s", cmp.Or(route, "/"), probe.HTTPGet.Port.String())
	case probe.TCPSocket != nil:
		return "TCP on port " + probe.TCPSocket.Port.String()
	case probe.GRPC != nil:
		return fmt.Sprintf("gRPC on port %d", probe.GRPC.Port)
	case probe.Exec != nil && len(probe.Exec.Command) > 0:
		return "command " + probe.Exec.Command[0]
	default:
		return ""
	}
}

// noteStartups remembers which run of each container has yet to pass its
// startup probe, which the status no longer says once the run has ended.
func (j *Judge) noteStartups(pods []corev1.Pod) {
	for i := range pods {
		for _, c := range ContainersOf(&pods[i]) {
			if c.Running() && c.Spec.StartupProbe != nil {
				j.awaitingStartup[runStart{c.key(), c.Started(LatestRun).Unix()}] = c.awaitsStartup()
			}
		}
	}
}

// runStart is one run of a container, known by when it began.
type runStart struct {
	containerKey
	unix int64
}

// killedBy returns the kind of probe that ended a run, or "". The exit code
// alone cannot tell: a program that shuts down cleanly exits with 0.
func (j *Judge) killedBy(c Container, exit *corev1.ContainerStateTerminated, events []corev1.Event) string {
	// Events can lag behind the status. So if the exit code fits a kill, the event of an earlier run counts too.
	likeAKill := slices.Contains([]int32{0, exitSIGKILL, exitSIGTERM}, exit.ExitCode)
	kill := c.latestEvent(events, func(e *corev1.Event) bool {
		return e.Reason == "Killing" && probeKill.MatchString(e.Message) &&
			(likeAKill || LastSeen(e).After(exit.StartedAt.Time)) && !firstSeen(e).After(exit.FinishedAt.Time)
	})
	if kill != nil {
		return probeKill.FindStringSubmatch(kill.Message)[1]
	}
	// The kubelet drops events when a pod has many, and we may not be allowed to read them.
	if p := c.Spec.StartupProbe; p != nil && j.awaitingStartup[runStart{c.key(), exit.StartedAt.Unix()}] &&
		runTime(exit) >= seconds(p.InitialDelaySeconds)+time.Duration(max(p.FailureThreshold-1, 1))*seconds(p.PeriodSeconds) {
		return startup
	}
	return ""
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
