package verdict

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// Assessment is a verdict with what waiting and reporting need besides.
type Assessment struct {
	Ready, Failed bool
	// Status is in our own words, and StatusDetail quotes the cluster.
	Status, StatusDetail string
	Findings             []Finding
	// Pods are those of the current revision.
	Pods []*corev1.Pod
	// Probations are those of the Pods, over or not, oldest pod first.
	Probations []Probation
	// Recheck is when time alone can change the verdict, or zero.
	Recheck time.Time
}

// Finding is one thing that is wrong, with its evidence.
type Finding struct {
	Reason string
	// The explanation has three parts, which are masked differently. Message is in
	// our own words, Detail quotes Kubernetes, and Output may come from the container.
	Message, Detail, Output string
	// Hint, if set, stands for Detail on a progress line. It needs no masking.
	Hint string

	Pod       *corev1.Pod
	Container string
	ExitCode  *int32
	Restarts  int32
	Logs      Run

	// patience is how long it may last before it fails the rollout.
	patience time.Duration
	// postponed keeps it from failing the rollout for now. Its clock runs on.
	postponed bool
	// episode restarts the clock when it changes.
	episode string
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

func Failure(reason string, message string) Assessment {
	return Assessment{Failed: true, Findings: []Finding{{Reason: reason, Message: message}}}
}

// Suspect is the first of the findings, or else a pod that is not ready or not finished.
func (a Assessment) Suspect(findings []Finding) Finding {
	if len(findings) > 0 {
		return findings[0]
	}
	for _, pod := range live(a.Pods) {
		// A Job's pod is ready while it works, so readiness does not clear it.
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

func (a *Assessment) RecheckAt(t time.Time) {
	if a.Recheck.IsZero() || t.Before(a.Recheck) {
		a.Recheck = t
	}
}

type findingKey struct {
	reason, podName, containerName, episode string
}

// Graces remembers since when each finding has been there without a break.
type Graces map[findingKey]time.Time

// Apply fails the assessment if a finding has outlasted its patience, and
// puts the worst finding first.
func (g *Graces) Apply(a *Assessment, now time.Time) {
	next := Graces{}
	var overdue, rest []Finding
	for _, f := range a.Findings {
		key := findingKey{f.Reason, f.PodName(), f.Container, f.episode}
		since, known := (*g)[key]
		if !known {
			since = now
		}
		next[key] = since
		if f.patience != waitopts.Forever && !f.postponed {
			if now.Sub(since) >= f.patience {
				overdue = append(overdue, f)
				continue
			}
			a.RecheckAt(since.Add(f.patience))
		}
		rest = append(rest, f)
	}
	*g = next

	worstFirst := func(x, y Finding) int {
		return cmp.Or(cmp.Compare(x.patience, y.patience), cmp.Compare(x.vagueness(), y.vagueness()))
	}
	slices.SortStableFunc(overdue, worstFirst)
	slices.SortStableFunc(rest, worstFirst)
	a.Findings = slices.Concat(overdue, rest)
	if len(overdue) > 0 {
		a.Ready, a.Failed = false, true
	}
}

// vagueness ranks symptoms behind causes.
func (f Finding) vagueness() int {
	switch f.Reason {
	case ProbeFailing:
		return 1
	case ProgressDeadline:
		return 2
	default:
		return 0
	}
}
