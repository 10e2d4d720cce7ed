package traffic

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// Forecast says, in a preview, what a canary will get. live is the workload as Pulumi last saw it, which must do if the
// cluster does not answer soon.
func Forecast(ctx context.Context, s session.Session, live, next *workload.Workload, asked safety.Options) string {
	steps, callers, note := asked.FilledSteps(), "", ""
	if asked.Routed {
		callers = "the requests through its routes"
	}
	if s.Unreachable == nil && slices.ContainsFunc(steps, safety.Step.TakesRequests) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if now, _ := live.Live(ctx, s); now != nil {
			live = now
		}
		if asked.Routed {
			if w, obstacle, _ := findWeights(ctx, s, live, live.Spec.Template.Labels); obstacle != "" {
				if slices.ContainsFunc(steps, safety.Step.NeedsRoute) {
					return "This release will stop before its canary, because " + needsRoute + obstacle + "."
				}
				callers, note = "", " It cannot use a route, because "+obstacle+"."
			} else if w.inUse() {
				callers = w.callers()
			}
		}
	}
	const intro = "A canary will try this release before the Deployment is changed"
	if len(steps) == 0 {
		return intro + "."
	}
	var shares []string
	for _, step := range steps {
		share := "no request"
		if name, _, has := strings.Cut(step.Header, ":"); has {
			share = fmt.Sprintf("%d%% and the header %s", step.Percent, name)
		} else if step.Percent > 0 && callers != "" {
			share = fmt.Sprintf("%d%%", step.Percent)
		} else if serving := int(live.Count()); step.Percent > 0 {
			share = ratio(min(canaryPods(serving, step.Percent), mostPods(next)), serving, step)
		}
		shares = append(shares, share+lasting(step))
	}
	if callers != "" {
		note = " Those are shares of " + callers + "."
	}
	return intro + ", with " + strings.Join(shares, ", then ") + "." + note
}

func ratio(count, serving int, step safety.Step) string {
	return fmt.Sprintf("%d of %d pods, which is %.0f%% (the step asks for %d%%)", count, count+serving, shareOf(count, serving), step.Percent)
}

// lasting ends a phrase about a step.
func lasting(step safety.Step) string {
	switch {
	case !step.Approve:
		return fmt.Sprint(", for ", step.Hold)
	case step.Hold == 0:
		return ", until it is approved"
	default:
		return fmt.Sprint(", for ", step.Hold, " and until it is approved")
	}
}
