package rollout

import (
	"cmp"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

// showProgress leaves out what containers wrote, since their Secrets are read
// only for the report.
func (w *wait) showProgress() {
	if w.opts.OnProgress == nil {
		return
	}
	line := w.last.Status
	if w.trouble != nil {
		line = "retrying: " + w.errorText(w.trouble, maxHint)
	} else if len(w.last.Findings) > 0 {
		line += w.describe(w.last.Findings[0])
	}
	if line != w.progress {
		w.progress = line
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
