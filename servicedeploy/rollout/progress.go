package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

// maxWarnings bounds the warnings for one reason, whose details may keep changing.
const maxWarnings = 3

// showProgress never shows what a container wrote: to mask it we would need the pod's Secrets,
// and those are read only for a report.
func (w *wait) showProgress() {
	if w.opts.OnProgress == nil {
		return
	}
	line := w.last.Status
	if w.retrying != nil {
		line = "retrying: " + w.errorText(w.retrying, maxHint)
	} else if len(w.last.Findings) > 0 {
		line += w.describe(w.last.Findings[0])
	}
	if line != w.shown {
		w.shown = line
		w.opts.OnProgress(line)
	}
}

func (w *wait) describe(f verdict.Finding) string {
	if f.Reason == verdict.ProbeFailing && f.Hint == "" {
		// No probe has failed yet.
		return ""
	}
	text := "; " + f.Reason
	if f.Container != "" {
		text += " in " + f.Container
	}
	if hint := cmp.Or(f.Hint, w.masker(f.Pod).Quote(f.Detail, maxHint)); hint != "" {
		text += " (" + hint + ")"
	}
	return text
}

// warn calls OnWarning once for each lasting problem, however many pods have it.
func (w *wait) warn(ctx context.Context) {
	for _, f := range w.last.Lasting {
		told, cause := w.warned[f.Reason], verdict.Join(f.Container, f.Message, f.Detail, f.Hint)
		if w.opts.OnWarning == nil || len(told) == maxWarnings || slices.Contains(told, cause) {
			continue
		}
		w.warned[f.Reason] = append(told, cause)
		w.opts.OnWarning(w.warning(ctx, f))
	}
}

func (w *wait) warning(ctx context.Context, f verdict.Finding) string {
	ctx, cancel := context.WithTimeout(ctx, failureBudget)
	defer cancel()
	ev := evidence{masker: w.masker(f.Pod)}
	if f.Output != "" {
		ev.masker, ev.secretsErr = w.outputMasker(ctx, f)
	}
	e := w.report(f, ev)
	line := fmt.Sprintf("%s %s/%s is not ready after %s, still waiting: %s: %s",
		e.Kind, e.Namespace, e.Name, w.waited(), e.Reason, e.Message)
	switch {
	case e.Container != "":
		return fmt.Sprintf("%s (pod %s, container %s)", line, e.Pod, e.Container)
	case e.Pod != "":
		return fmt.Sprintf("%s (pod %s)", line, e.Pod)
	default:
		return line
	}
}
