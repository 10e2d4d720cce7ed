package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/redact"
)

const (
	// The report is returned without whatever takes longer than this to fetch.
	failureBudget = 2 * time.Second
	timeoutBudget = time.Second

	// Limits in characters.
	maxHint    = 160
	maxMessage = 800
	maxLogLine = 400

	maxEvents = 5
)

// plainEvents never quote a container's output, command or environment.
var plainEvents = []string{
	"FailedScheduling", "FailedMount", "FailedAttachVolume", "FailedCreate",
	"FailedCreatePodSandBox", "FailedToRetrieveImagePullSecret", "NetworkNotReady", "NodeNotReady",
}

func (w *wait) reportFailure(ctx context.Context) *Error {
	ctx, cancel := context.WithTimeout(ctx, failureBudget)
	defer cancel()
	f := w.last.findings[0]
	if f.Reason == ReasonProgressDeadline {
		// The deadline is only the symptom.
		f = w.suspect(w.last.findings[1:])
		f.Reason, f.Message = ReasonProgressDeadline, withCause(strings.TrimSuffix(w.last.findings[0].Message, "."), f)
	}
	return w.report(f, w.collect(ctx, f))
}

// reportInterruption fetches nothing when ctx, the caller's, has ended.
func (w *wait) reportInterruption(ctx context.Context, cause error) *Error {
	reason, message := ReasonCanceled, "canceled after "
	if errors.Is(cause, context.DeadlineExceeded) {
		reason, message = ReasonTimeout, "not ready after "
	}
	message += time.Since(w.began).Round(time.Second).String()
	f := w.suspect(w.last.findings)
	f.Reason, f.Message = reason, withCause(message, f)

	ctx, cancel := context.WithTimeout(ctx, timeoutBudget)
	defer cancel()
	e := w.report(f, w.collect(ctx, f))
	e.cause = cause
	if w.trouble != nil {
		e.Notes = append(e.Notes, "the state may be out of date: "+w.masker.Line(w.trouble.Error(), maxMessage))
	}
	return e
}

func (w *wait) reportAPIError(err error) *Error {
	f := finding{Problem: Problem{Reason: ReasonAPIError, Message: err.Error()}}
	if api.Denied(err) {
		f.Reason = ReasonAccessDenied
	}
	e := w.report(f, evidence{masker: w.masker})
	e.cause = err
	return e
}

// suspect is the worst finding, or else a pod that is not ready.
func (w *wait) suspect(findings []finding) finding {
	if len(findings) > 0 {
		return findings[0]
	}
	for _, pod := range live(w.last.pods) {
		if podReady(pod) && w.subject.kind != string(KindJob) {
			continue
		}
		f := finding{Problem: Problem{Pod: pod.Name}, pod: pod}
		for _, c := range containersOf(pod) {
			if c.role != sidecar && c.running() {
				f.Container, f.logs = c.spec.Name, latestRun
				break
			}
		}
		return f
	}
	return finding{}
}

func withCause(message string, cause finding) string {
	if cause.Reason == "" {
		return message
	}
	return fmt.Sprintf("%s; %s: %s", message, cause.Reason, cause.Message)
}

// report is the only place where text from the cluster enters an Error.
func (w *wait) report(f finding, ev evidence) *Error {
	e := &Error{
		Kind: w.subject.kind, Namespace: w.subject.namespace, Name: w.subject.name,
		Problem: f.Problem, Status: w.last.status, Command: w.command(f),
	}
	masker, maskable := ev.masker, ev.secretsErr == nil
	note := func(what string, err error) {
		e.Notes = append(e.Notes, what+": "+masker.Line(err.Error(), maxMessage))
	}

	e.Message = masker.Line(f.Message, maxMessage)
	switch {
	case maskable:
		if output := masker.Line(f.output, maxMessage); output != "" {
			e.Message += ": " + output
		}
		e.Logs = masker.Lines(ev.logs, maxLogLine)
		e.Logs = e.Logs[max(len(e.Logs)-logLines, 0):]
		if ev.logsErr != nil {
			note("no output is shown", ev.logsErr)
		}
	case f.output != "" || f.logs != noLogs:
		note("the container's output is withheld, because its secrets cannot be masked", ev.secretsErr)
	}
	e.Events = eventLines(f, ev.events, masker, maskable)
	if ev.eventsErr != nil {
		note("no events are shown", ev.eventsErr)
	}
	return e
}

// eventLines leaves out repeats, and events that only restate the finding.
func eventLines(f finding, events []corev1.Event, masker *redact.Masker, maskable bool) []string {
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return lastSeen(&a).Compare(lastSeen(&b)) })
	var lines []string
	for _, event := range events[max(len(events)-4*maxEvents, 0):] {
		detail := strings.TrimPrefix(event.Message, "Error: ")
		if strings.HasPrefix(event.Message, "Failed to pull image") {
			_, detail, _ = strings.Cut(event.Message, `": `)
		}
		// The likes of "Error: ErrImagePull" say no more than the status.
		bareReason := event.Reason == "Failed" && !strings.Contains(detail, " ")
		if event.Reason == "BackOff" || bareReason || strings.Contains(f.Message+f.output, detail) {
			continue
		}
		line := masker.Line(event.Reason, maxHint)
		if maskable || slices.Contains(plainEvents, event.Reason) {
			line += ": " + masker.Line(event.Message, maxLogLine)
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines[max(len(lines)-maxEvents, 0):]
}

func (w *wait) command(f finding) string {
	switch {
	case f.logs == previousRun:
		return kubectl(w.subject.namespace, "logs", f.Pod, "-c", f.Container, "--previous")
	case f.logs == latestRun:
		return kubectl(w.subject.namespace, "logs", f.Pod, "-c", f.Container)
	case f.Pod != "":
		return kubectl(w.subject.namespace, "describe", "pod/"+f.Pod)
	default:
		return kubectl(w.subject.namespace, "describe", w.subject.resource+"/"+w.subject.name)
	}
}
