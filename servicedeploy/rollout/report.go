package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/podlog"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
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

// plainEvents are the reasons of events that are safe to show: they never quote a container's output, command or environment.
var plainEvents = []string{
	"FailedScheduling", "FailedMount", "FailedAttachVolume", "FailedCreate",
	"FailedCreatePodSandBox", "FailedToRetrieveImagePullSecret", "NetworkNotReady", "NodeNotReady",
}

func (w *wait) reportFailure(ctx context.Context) *Error {
	ctx, cancel := context.WithTimeout(ctx, failureBudget)
	defer cancel()
	f := w.last.Findings[0]
	if f.Reason == verdict.ProgressDeadline {
		// The deadline is only the symptom.
		f = w.last.Suspect(w.last.Findings[1:])
		f.Reason, f.Message = verdict.ProgressDeadline, withCause(strings.TrimSuffix(w.last.Findings[0].Message, "."), f)
	}
	e := w.report(f, w.collect(ctx, f))
	if limit := w.last.Findings[0].Limit; limit != "" {
		e.Notes = append(e.Notes, limit)
	}
	return e
}

// reportCancellation makes no request, so it leaves out what a container wrote.
func (w *wait) reportCancellation(cause error) *Error {
	f := w.last.Suspect(w.last.Findings)
	message := fmt.Sprintf("the wait was interrupted after %s, which stops nothing in the cluster", w.waited())
	f.Reason, f.Message, f.Output = string(ReasonCanceled), withCause(message, f), ""
	e := w.report(f, evidence{masker: w.masker(f.Pod)})
	e.cause = cause
	return e
}

// reportTimeout adds logs and events if Options.Timeout ran out. If the caller's ctx did, it cannot fetch them.
func (w *wait) reportTimeout(ctx context.Context) *Error {
	f := w.last.Suspect(w.last.Findings)
	f.Reason, f.Message = string(ReasonTimeout), withCause("not ready after "+w.waited().String(), f)

	ctx, cancel := context.WithTimeout(ctx, timeoutBudget)
	defer cancel()
	e := w.report(f, w.collect(ctx, f))
	e.cause = context.DeadlineExceeded
	if w.retrying != nil {
		e.Notes = append(e.Notes, "the state may be out of date: "+w.errorText(w.retrying, maxMessage))
		// A server that says it has no such kind is working, so that is no trouble with the infrastructure.
		if !errors.Is(w.retrying, errNoKind) && cluster.Code(w.retrying) != http.StatusNotFound {
			e.cause = &InfrastructureError{Err: e.cause}
		}
	}
	if !w.progressed.IsZero() {
		e.Notes = append(e.Notes, fmt.Sprintf("it made no progress in the last %s", w.opts.Timeout))
	}
	return e
}

func (w *wait) reportAPIError(err error) *Error {
	f := verdict.Finding{Reason: string(ReasonAPIError), Message: w.errorText(err, maxMessage)}
	if cluster.Denied(err) {
		f.Reason = string(ReasonAccessDenied)
	}
	e := w.report(f, evidence{masker: w.masker(nil)})
	e.cause = err
	return e
}

func (w *wait) waited() time.Duration { return time.Since(w.began).Round(time.Second) }

func withCause(message string, cause verdict.Finding) string {
	if cause.Reason == "" {
		return message
	}
	return message + "; " + verdict.Join(cause.Reason, cause.Message)
}

// report is the only place where text from the cluster enters an Error.
func (w *wait) report(f verdict.Finding, ev evidence) *Error {
	e := &Error{
		Kind: w.subject.kind, Namespace: w.subject.namespace, Name: w.subject.name,
		Problem: problemOf(f), Status: w.last.Status, Command: w.command(f),
	}
	masker, maskable := ev.masker, ev.secretsErr == nil
	note := func(what string, err error) {
		e.Notes = append(e.Notes, what+": "+podlog.ErrorText(err, masker, maxMessage))
	}

	e.Message = verdict.Join(redact.Own(f.Message, maxMessage), masker.Quote(f.Detail, maxMessage))
	switch {
	case maskable:
		e.Message = verdict.Join(e.Message, masker.Line(f.Output, maxMessage))
		e.Logs = masker.Lines(ev.logs, maxLogLine)
		e.Logs = e.Logs[max(len(e.Logs)-podlog.TailLines, 0):]
		if ev.logsErr != nil {
			note("no output is shown", ev.logsErr)
		}
	case f.Output != "" || f.Logs != verdict.NoRun:
		note("the container's output is withheld, because its secrets cannot be masked", ev.secretsErr)
	}
	e.Events = eventLines(f, ev.events, masker, maskable)
	if ev.eventsErr != nil {
		note("no events are shown", ev.eventsErr)
	}
	return e
}

// eventLines leaves out repeats, and events that only restate the finding.
func eventLines(f verdict.Finding, events []corev1.Event, masker *redact.Masker, maskable bool) []string {
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return verdict.LastSeen(&a).Compare(verdict.LastSeen(&b)) })
	var lines []string
	for _, event := range events[max(len(events)-4*maxEvents, 0):] {
		detail := strings.TrimPrefix(event.Message, "Error: ")
		failedPull := strings.HasPrefix(event.Message, "Failed to pull image")
		if failedPull {
			_, detail, _ = strings.Cut(event.Message, `": `)
		}
		probe, answer, ok := strings.Cut(event.Message, " probe failed: ")
		if ok && strings.Contains(f.Message, strings.ToLower(probe)+" probe") {
			detail = answer
		}
		// The likes of "Error: ErrImagePull" say no more than the status.
		bareReason := event.Reason == "Failed" && !strings.Contains(detail, " ")
		if event.Reason == "BackOff" || bareReason || strings.Contains(f.Detail+f.Output, detail) {
			continue
		}
		line := redact.Own(event.Reason, maxHint)
		if failedPull || slices.Contains(plainEvents, event.Reason) {
			line += ": " + masker.Quote(event.Message, maxLogLine)
		} else if maskable {
			line += ": " + masker.Line(event.Message, maxLogLine)
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines[max(len(lines)-maxEvents, 0):]
}

func (w *wait) command(f verdict.Finding) string {
	switch {
	case f.Logs == verdict.PreviousRun:
		return kubectl(w.subject.namespace, "logs", f.Pod.Name, "-c", f.Container, "--previous")
	case f.Logs == verdict.LatestRun:
		return kubectl(w.subject.namespace, "logs", f.Pod.Name, "-c", f.Container)
	case f.Pod != nil:
		return kubectl(w.subject.namespace, "describe", "pod/"+f.Pod.Name)
	default:
		return kubectl(w.subject.namespace, "describe", cmp.Or(w.subject.resource, strings.ToLower(w.subject.kind))+"/"+w.subject.name)
	}
}
