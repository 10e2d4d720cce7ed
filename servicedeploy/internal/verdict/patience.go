package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// limitProbe gives a failing probe its grace. killedAtStart says that the startup probe has given up on the container.
//
// The user's ProbeGrace is taken as it is. Without one, a release with a canary or a rollback uses a "patience", which is
// guessed from how fast the old pods started. So it does not run while any of the pod's containers is being set up or
// is within its startup probe's allowance.
func (j *Judge) limitProbe(f *Finding, c Container, killedAtStart bool) {
	patience := j.limits.Patience()
	if patience == 0 {
		j.limitByProbeGrace(f)
		return
	}
	if killedAtStart || slices.ContainsFunc(ContainersOf(c.Pod), Container.starting) {
		f.stage, f.postponed = "starting", f.postponed || !killedAtStart
	} else if p := c.Spec.ReadinessProbe; p != nil {
		// No answer could have made it ready sooner than this.
		patience += seconds(p.InitialDelaySeconds) + time.Duration(max(p.SuccessThreshold, 1))*seconds(p.PeriodSeconds)
	}
	f.grace = patience
	f.Limit = fmt.Sprintf("with a canary or a rollback, a probe may fail for %s, going by how fast the old pods started; "+
		"ReadyWithin sets another limit", patience)
	if killedAtStart {
		f.Limit = fmt.Sprintf("with a canary or a rollback, a start may take as long as its startup probe allows, and at least %s; "+
			"ReadyWithin sets another limit", patience)
	}
}

func (j *Judge) limitByProbeGrace(f *Finding) {
	if f.grace = j.limits.ProbeGrace; f.grace != waitopts.Forever && f.grace > 0 {
		f.Limit = fmt.Sprintf("the limit of %s is that of ReadyWithin or ProbeGrace", f.grace)
	}
}

func (c Container) starting() bool { return !c.Running() && !c.completed() || c.awaitsStartup() }
