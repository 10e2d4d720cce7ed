package rollout

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// stableRun is how long a run must last for its end not to be part of a
	// loop. The kubelet forgets its back-off after the same time.
	stableRun = 10 * time.Minute
	// A restarted container must outlast twice its previous run, up to
	// maxProbation, and then probationMargin for the kubelet to notice an exit.
	maxProbation    = time.Minute
	probationMargin = 5 * time.Second
	// maxSuspectProbation applies after an OOM kill or too many restarts. It
	// leaves room within the default timeout.
	maxSuspectProbation = 5 * time.Minute
)

type containerKey struct {
	pod  types.UID
	name string
}

// baseline is what a container had behind it when the wait began.
type baseline struct {
	restarts int32
	// recovered means that those restarts were not part of an ongoing loop.
	recovered bool
}

func (j *judge) baselinesOf(pods []corev1.Pod, now time.Time) map[containerKey]baseline {
	baselines := map[containerKey]baseline{}
	for i := range pods {
		for _, c := range containersOf(&pods[i]) {
			b := baseline{restarts: c.status.RestartCount}
			if run := c.status.State.Running; run != nil {
				b.recovered = now.Sub(run.StartedAt.Time) >= j.probation(c)
			} else if exit := c.lastExit(); exit != nil {
				b.recovered = c.completed() || runTime(exit) >= stableRun
			}
			baselines[containerKey{c.pod.UID, c.spec.Name}] = b
		}
	}
	return baselines
}

// runTime is zero for a container that never started, whose start reads as 1970.
func runTime(exit *corev1.ContainerStateTerminated) time.Duration {
	if exit.StartedAt.Unix() <= 0 {
		return 0
	}
	return max(exit.FinishedAt.Sub(exit.StartedAt.Time), 0)
}

// probation is how long a running container must stay up to show that it is
// not just between two crashes.
func (j *judge) probation(c container) time.Duration {
	exit := c.status.LastTerminationState.Terminated
	switch {
	case exit == nil && c.status.RestartCount == 0:
		return 0
	case exit == nil:
		return probationMargin
	case runTime(exit) >= stableRun:
		return 0
	case exit.Reason == string(ReasonOOMKilled) || int(c.status.RestartCount) > j.limits.restarts:
		return min(2*runTime(exit), maxSuspectProbation) + probationMargin
	default:
		return min(2*runTime(exit), maxProbation) + probationMargin
	}
}

// trial is a running container that has to stay up until a certain time.
type trial struct {
	container
	until time.Time
}

// trials lists the containers of a pod that readiness alone does not vouch for.
func (j *judge) trials(pod *corev1.Pod) []trial {
	var trials []trial
	for _, c := range containersOf(pod) {
		if c.role == initializer || !c.running() {
			continue
		}
		need := j.probation(c)
		if c.spec.ReadinessProbe == nil {
			need = max(need, j.limits.settle)
		}
		if need > 0 {
			trials = append(trials, trial{c, c.status.State.Running.StartedAt.Add(need)})
		}
	}
	return trials
}

// crash reports a container that is down after an exit, or has restarted
// since the wait began.
func (j *judge) crash(c container) (finding, bool) {
	base := j.baselines[containerKey{c.pod.UID, c.spec.Name}]
	backingOff := c.status.State.Waiting != nil && c.status.State.Waiting.Reason == string(ReasonCrashLoop)
	exit := c.lastExit()
	if c.completed() || (exit == nil && !backingOff) || (c.running() && c.status.RestartCount <= base.restarts) {
		return finding{}, false
	}

	exits := int(c.status.RestartCount)
	if base.recovered {
		exits -= int(base.restarts)
	}
	if !c.running() {
		exits++
	}
	if backingOff {
		// The kubelet backs off only from the second exit.
		exits = max(exits, 2)
	}

	f := c.finding(ReasonExited, "the container exited", forever)
	if exit != nil {
		f = c.exitFinding(exit)
	}
	switch {
	case f.Reason != ReasonExited:
		f.patience = 0
	case exits > j.limits.restarts:
		f.Reason, f.patience = ReasonCrashLoop, 0
		if exits > 1 {
			f.Message = "the container keeps exiting"
		}
	}
	return f, true
}

// exitFinding describes one exit, and leaves it to the caller to make it fatal.
func (c container) exitFinding(exit *corev1.ContainerStateTerminated) finding {
	f := c.finding(ReasonExited, "the container exited", forever)
	f.ExitCode, f.output, f.logs = new(exit.ExitCode), exit.Message, latestRun
	f.hint = fmt.Sprintf("exit code %d", exit.ExitCode)
	if c.running() {
		f.logs = previousRun
	}
	switch exit.Reason {
	case string(ReasonOOMKilled):
		f.Reason, f.Message = ReasonOOMKilled, "the container ran out of memory"
		if limit := c.spec.Resources.Limits.Memory(); !limit.IsZero() {
			f.Message += " at its limit of " + limit.String()
		}
	case "StartError", "ContainerCannotRun":
		f.Reason, f.Message, f.logs = ReasonRunContainer, cannotStart, noLogs
	}
	return f
}
