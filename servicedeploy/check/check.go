// Package check describes what a release must do before it counts as good. Pass the checks to the
// builder's WithChecks, which reports any mistake in them at preview.
//
// A check is a value. Each method returns a changed copy, so one check can be the start of several.
//
// An attempt does not count if its port forward is cut, its Job cannot start, or a pod in it is evicted. It is made
// again, so a request or a command may arrive twice. If that lasts, the update ends with a rollout.InfrastructureError.
//
// While a canary holds, an HTTP check or a Func is repeated every 2 seconds, a query every 5 and a command every 30.
package check

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
)

// Check is what [HTTP], [Command], [Prometheus] and [Func] return.
type Check interface{ checkspec.Holder }

type sealed = checkspec.Sealed

// changed returns an edited copy, since other checks may share old. It may be nil.
func changed[T any](old *T, change func(*T)) *T {
	value := ptr.Deref(old, *new(T))
	change(&value)
	return &value
}

func attempts(c Check, count int) sealed {
	return checkspec.Edit(c, func(s *checkspec.Spec) { s.Attempts = &count })
}

func timeout(c Check, limit time.Duration) sealed {
	return checkspec.Edit(c, func(s *checkspec.Spec) { s.Timeout = &limit })
}

// Candidate is the release that a [Func] checks.
type Candidate struct {
	// Namespace and Pods name its ready pods.
	Namespace string
	Pods      []string
	// URL is the address of the first pod inside the cluster, such as "http://10.244.0.7:3000". A worker has none.
	URL string
	// Client reaches that pod from outside the cluster. It sends every request there, to the URL's port,
	// and follows no redirect.
	Client *http.Client
}

// FuncCheck is a check in Go.
type FuncCheck struct{ sealed }

// Func passes if run returns nil. It runs in the Pulumi program, never in a preview, and messages call it by name.
// A changed function runs against an unchanged release only if it has a new name.
func Func(name string, run func(context.Context, Candidate) error) FuncCheck {
	details := &checkspec.Func{Name: name}
	if run != nil {
		details.Run = func(ctx context.Context, candidate checkspec.Candidate) error { return run(ctx, Candidate(candidate)) }
	}
	return FuncCheck{checkspec.Edit(sealed{}, func(s *checkspec.Spec) { s.Func = details })}
}

// Attempts sets how often the function may fail in a row, a second apart, before the check does. The default is 1.
func (c FuncCheck) Attempts(count int) FuncCheck { return FuncCheck{attempts(c, count)} }

// Timeout bounds one call. The default is a minute.
func (c FuncCheck) Timeout(limit time.Duration) FuncCheck { return FuncCheck{timeout(c, limit)} }

// Error is a check that did not pass. All its text is bounded, free of control characters and masked.
// The builder's OnCheckFailure receives it.
type Error struct {
	// Check names the check, as in "GET /orders/1".
	Check string
	// Pod is the pod that answered, if one did.
	Pod string
	// Expected and Got say what was wanted and what came.
	Expected, Got string
	// Logs holds the last lines that a command wrote.
	Logs []string
	// Attempts is how often the check was tried.
	Attempts int
	// Inconclusive says that a query had no answer to judge.
	Inconclusive bool
}

// Error gives the whole report. Its first line stands on its own.
func (e *Error) Error() string {
	outcome := "failed"
	if e.Inconclusive {
		outcome = "is inconclusive"
	}
	text := fmt.Sprintf("check %s %s: expected %s, got %s", e.Check, outcome, e.Expected, e.Got)
	if e.Pod != "" {
		text += "\n  pod " + e.Pod
	}
	if e.Attempts > 1 {
		text += fmt.Sprintf("\n  after %d attempts", e.Attempts)
	}
	if len(e.Logs) > 0 {
		text += "\n  last output:"
	}
	for _, line := range e.Logs {
		text += "\n    | " + line
	}
	return text
}
