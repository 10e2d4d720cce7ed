package rollout

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// assessment is a Verdict with what waiting and reporting need besides.
type assessment struct {
	ready, failed bool
	status        string
	findings      []finding
	// pods are those of the current revision.
	pods []*corev1.Pod
	// trials are those of the pods, past or present, oldest pod first.
	trials []trial
	// recheck is when time alone can change the verdict, or zero.
	recheck time.Time
}

// finding is a Problem with its evidence.
type finding struct {
	Problem
	// patience is how long it may last before it fails the rollout.
	patience time.Duration
	// held keeps the clock running but postpones the failure.
	held bool
	// episode restarts the clock when it changes.
	episode string
	// output is text that may come from the container, and so may hold secrets.
	output string
	// hint is a digest of Message and output that is safe for a progress line.
	hint string
	pod  *corev1.Pod
	logs logSource
}

// logSource says which run of a container explains a finding.
type logSource int

const (
	noLogs logSource = iota
	latestRun
	previousRun
)

func failure(reason Reason, message string) assessment {
	return assessment{failed: true, findings: []finding{{Problem: Problem{Reason: reason, Message: message}}}}
}

func (a *assessment) recheckAt(t time.Time) {
	if a.recheck.IsZero() || t.Before(a.recheck) {
		a.recheck = t
	}
}

type findingKey struct {
	reason                  Reason
	pod, container, episode string
}

// graces remembers since when each finding has been there without a break.
type graces map[findingKey]time.Time

// apply fails the assessment if a finding has outlasted its patience, and
// puts the worst finding first.
func (g *graces) apply(a *assessment, now time.Time) {
	next := graces{}
	var overdue, rest []finding
	for _, f := range a.findings {
		key := findingKey{f.Reason, f.Pod, f.Container, f.episode}
		since, known := (*g)[key]
		if !known {
			since = now
		}
		next[key] = since
		if f.patience != forever && !f.held {
			if now.Sub(since) >= f.patience {
				overdue = append(overdue, f)
				continue
			}
			a.recheckAt(since.Add(f.patience))
		}
		rest = append(rest, f)
	}
	*g = next

	worstFirst := func(x, y finding) int {
		return cmp.Or(cmp.Compare(x.patience, y.patience), cmp.Compare(x.vagueness(), y.vagueness()))
	}
	slices.SortStableFunc(overdue, worstFirst)
	slices.SortStableFunc(rest, worstFirst)
	a.findings = slices.Concat(overdue, rest)
	if len(overdue) > 0 {
		a.ready, a.failed = false, true
	}
}

// vagueness ranks symptoms behind causes.
func (f finding) vagueness() int {
	switch f.Reason {
	case ReasonProbeFailing:
		return 1
	case ReasonProgressDeadline:
		return 2
	default:
		return 0
	}
}
