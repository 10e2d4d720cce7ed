package verdict

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Assessment is one look at a rollout: the verdict, and the details that the wait and its report need.
type Assessment struct {
	Ready, Failed bool
	// Status is text that this package wrote. StatusDetail quotes the cluster, so it must be masked.
	Status, StatusDetail string
	Findings             []Finding
	// Lasting are the Findings that have gone on for long enough to warn of, without failing the rollout.
	Lasting []Finding
	// Caveat is a warning that goes with a ready verdict.
	Caveat string
	// Pods are those of the current revision.
	Pods []*corev1.Pod
	// Probations lists the containers that must stay up for a while, or had to, oldest pod first.
	Probations []Probation
	// Recheck is when to look again even if nothing changes, because a time limit ends. It may be zero.
	Recheck time.Time
	// Progress is when the rollout last got further, or the end of a soak that it waits for. It is zero until either happens.
	Progress time.Time
}

// Finding is one thing that is wrong, with its evidence.
type Finding struct {
	Reason string
	// The explanation has three parts, which are masked differently. Message is in
	// our own words, Detail quotes Kubernetes, and Output may come from the container.
	Message, Detail, Output string
	// Hint, if set, replaces Detail on a progress line. It needs no masking.
	Hint string
	// Limit, if set, is a note for the report: which time limit applied, and how to change it.
	Limit string

	Pod       *corev1.Pod
	Container string
	ExitCode  *int32
	Restarts  int32
	Logs      Run

	// grace is how long the problem may last before it fails the rollout. Zero fails it at once.
	grace time.Duration
	// postponed keeps it from failing the rollout for now, but the time still counts against its grace.
	postponed bool
	// stage names the part of a problem that is under way. When it changes, the grace starts again.
	stage string
	// mayHavePassed says that the problem may be over already, which puts it last in a report.
	mayHavePassed bool
	// warns says that it deserves a warning once it has lasted for warnAfter,
	// which counts from expectedUntil at the earliest.
	warns         bool
	expectedUntil time.Time
}

// PodName is empty for a finding that is about no pod.
func (f Finding) PodName() string {
	if f.Pod == nil {
		return ""
	}
	return f.Pod.Name
}

// Join joins the parts of an explanation that are not empty.
func Join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), ": ")
}

// Run says which run of a container explains a finding.
type Run int

const (
	NoRun Run = iota
	LatestRun
	PreviousRun
)

// Failure is a failed verdict with one finding.
func Failure(reason string, message string) Assessment {
	return Assessment{Failed: true, Findings: []Finding{{Reason: reason, Message: message}}}
}

// Suspect picks what a report should show: the first of the findings, or else a pod that is not ready or not finished.
func (a Assessment) Suspect(findings []Finding) Finding {
	if len(findings) > 0 {
		return findings[0]
	}
	for _, pod := range live(a.Pods) {
		// A Job's pod is ready while it works, so it is a suspect even then.
		if podReady(pod) && !runsToCompletion(pod) {
			continue
		}
		for _, c := range ContainersOf(pod) {
			if c.role != sidecar && c.Running() {
				return Finding{Pod: pod, Container: c.Spec.Name, Logs: LatestRun}
			}
		}
		return Finding{Pod: pod}
	}
	return Finding{}
}

// OnlyDisrupted says that a disrupted pod holds the rollout up, and that nothing else is wrong with it.
func (a Assessment) OnlyDisrupted() bool {
	causes := slices.DeleteFunc(slices.Clone(a.Findings), func(f Finding) bool { return f.Reason == ProgressDeadline })
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(f Finding) bool { return f.Reason != Disrupted })
}

// RecheckAt brings Recheck forward to t.
func (a *Assessment) RecheckAt(t time.Time) {
	if a.Recheck.IsZero() || t.Before(a.Recheck) {
		a.Recheck = t
	}
}
