// Package checks runs the checks of a release against its new pods.
package checks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/podlog"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const (
	retryPause = time.Second
	// maxQuoted is how many characters of each text a report has.
	maxQuoted = 300
	// leastTries is how many attempts in a row must meet trouble before it is reported. It must also have lasted for the grace.
	leastTries = 3
)

// Checker runs checks against the new pods of a workload.
type Checker struct {
	workload.Jobs
	Subject
	Workload *workload.Workload
	// Options have the values to mask.
	Options rollout.Options
}

// Subject is the service that is checked.
type Subject struct {
	// Service is its name, Container its main container and Port its main port. A worker has no port.
	Service, Container string
	Port               int
	// Selector is that of its workload. A canary's pods may have these labels, although its own selector does not.
	Selector map[string]string
}

// miss is an attempt that did not pass. It is not masked yet.
type miss struct {
	pod *corev1.Pod
	// expected and got are in our own words. expectedText quotes the user's program and gotText the pod, so those need masking.
	expected, expectedText string
	got, gotText           string
	// logs are masked already.
	logs         []string
	inconclusive bool
	// trouble says that the check could not be carried out, so the miss says nothing about the release.
	trouble bool
}

// RunAll runs the checks in order, up to the first that fails.
func (c Checker) RunAll(ctx context.Context, specs []checkspec.Spec) error {
	for _, spec := range specs {
		c.Progress("check " + redact.Own(spec.Name(), maxQuoted))
		err := c.run(ctx, spec, true)
		if failure, ok := errors.AsType[*check.Error](err); ok && failure.Inconclusive && spec.Prometheus.AllowInconclusive {
			c.Warn("The release goes on, although the " + failure.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// RunInPassing is for a check that will run again, so a query need not be conclusive yet.
func (c Checker) RunInPassing(ctx context.Context, spec checkspec.Spec) error {
	err := c.run(ctx, spec, false)
	if failure, ok := errors.AsType[*check.Error](err); ok && failure.Inconclusive {
		return nil
	}
	return err
}

// run returns a *check.Error or the report of a wait if the release is at fault, and any other error if it is not.
func (c Checker) run(ctx context.Context, spec checkspec.Spec, awaitConclusion bool) error {
	patience := time.Now().Add(spec.Limit())
	// troubles holds when each attempt ended, in the current run of attempts that met trouble.
	var troubles []time.Time
	for attempts, failures := 1, 0; ; attempts++ {
		m, err := c.attempt(ctx, spec)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("the checks were interrupted\nThe next `pulumi up` runs them again: %w", ctx.Err())
		case m == nil:
			return err
		case m.trouble:
			if troubles = append(troubles, time.Now()); len(troubles) >= leastTries && time.Since(troubles[0]) >= c.Options.Limits().Grace {
				return c.reportTrouble(ctx, spec, m, len(troubles))
			}
		case m.inconclusive:
			if troubles = nil; !awaitConclusion || time.Until(patience) < retryPause {
				return c.report(ctx, spec, m, attempts)
			}
		default:
			if troubles, failures = nil, failures+1; failures >= ptr.Deref(spec.Attempts, 1) {
				return c.report(ctx, spec, m, attempts)
			}
		}
		_ = session.Sleep(ctx, retryPause) // The next attempt sees an interrupt.
	}
}

func (c Checker) attempt(ctx context.Context, spec checkspec.Spec) (m *miss, err error) {
	pods, err := c.candidates(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(pods) == 0:
		return &miss{expected: "a ready pod of the new release", got: "none", trouble: true}, nil
	case spec.HTTP != nil:
		m = c.request(ctx, spec, pods)
	case spec.Command != nil:
		m = c.command(ctx, spec, &pods[0])
	case spec.Prometheus != nil:
		m = c.query(ctx, spec, pods)
	default:
		m = c.call(ctx, spec, pods)
	}
	if m == nil || m.inconclusive {
		return m, nil
	}
	return c.unlessDisrupted(ctx, spec, m, pods)
}

// unlessDisrupted returns m, unless the cluster has meanwhile taken away a pod that it is about.
func (c Checker) unlessDisrupted(ctx context.Context, spec checkspec.Spec, m *miss, asked []corev1.Pod) (*miss, error) {
	now, err := cluster.Pods.In(c.Cluster, c.Workload.Namespace).List(ctx, c.Workload.Spec.Selector.MatchLabels)
	if err != nil {
		return nil, err
	}
	if m.pod != nil {
		asked = []corev1.Pod{*m.pod}
	}
	for _, pod := range asked {
		how := workload.Vanished
		if i := slices.IndexFunc(now, func(each corev1.Pod) bool { return each.UID == pod.UID }); i >= 0 {
			how = workload.Disruption(&now[i])
		}
		if how != "" {
			name := redact.Own(spec.Name(), maxQuoted)
			c.Warn(fmt.Sprintf("An attempt on %s during the check %s does not count: %s.", pod.Name, name, how))
			return &miss{pod: &pod, expected: "a pod that stays", got: "none: " + how, trouble: true}, nil
		}
	}
	return m, nil
}

// candidates returns the ready new pods. If there are none, it waits for some, which also tells a drain from a crash.
func (c Checker) candidates(ctx context.Context) ([]corev1.Pod, error) {
	if pods, err := c.Workload.NewPods(ctx, c.Session); err != nil || len(pods) > 0 {
		return pods, err
	}
	options := c.Options
	options.Soak, options.OnLog = 0, nil
	err := c.Waiter.Wait(ctx, c.Workload.Target(), options)
	report, _ := errors.AsType[*rollout.Error](err)
	switch {
	case err == nil:
		return c.Workload.NewPods(ctx, c.Session)
	// The pods were ready before, so it is not their fault if the cluster has no place for the next ones.
	case report != nil && report.Container == "" && slices.Contains(noPlace, report.Reason) && !cluster.IsInfrastructure(err):
		return nil, &rollout.InfrastructureError{Err: fmt.Errorf("the pods to check were evicted or deleted, and not replaced: %w", err)}
	default:
		return nil, err
	}
}

var noPlace = []rollout.Reason{
	rollout.ReasonTimeout, rollout.ReasonProgressDeadline, rollout.ReasonUnschedulable, rollout.ReasonFailedCreate, rollout.ReasonPodRejected,
}

// address is where the pod listens inside the cluster. A worker has none.
func (c Checker) address(pod *corev1.Pod) string {
	if c.Port == 0 {
		return ""
	}
	return "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(c.Port))
}

// call runs a check.Func. One that ignores its context is left behind.
func (c Checker) call(ctx context.Context, spec checkspec.Spec, pods []corev1.Pod) *miss {
	ctx, cancel := context.WithTimeout(ctx, spec.Limit())
	defer cancel()
	way := &way{cluster: c.Cluster, pod: &pods[0]}
	candidate := checkspec.Candidate{
		Namespace: pods[0].Namespace, Pods: workload.Names(pods), URL: c.address(&pods[0]), Client: way.client(ctx),
	}
	result := make(chan error, 1)
	go func() {
		err := errors.New("the function did not return")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			result <- err
		}()
		err = spec.Func.Run(ctx, candidate)
	}()
	select {
	case err := <-result:
		if err == nil {
			return way.judge(nil)
		}
		return way.judge(&miss{expected: "no error", got: "one", gotText: causeOf(err), trouble: cluster.IsInfrastructure(err)})
	case <-ctx.Done():
		return way.judge(&miss{expected: fmt.Sprintf("a result within %s", spec.Limit()), got: "none"})
	}
}

// reportTrouble keeps only the text of the *check.Error, since callers take that type for the release's fault.
func (c Checker) reportTrouble(ctx context.Context, spec checkspec.Spec, m *miss, attempts int) error {
	masked := c.report(ctx, spec, m, attempts)
	return &rollout.InfrastructureError{
		Err: fmt.Errorf("check %s could not be run in %d attempts: expected %s, got %s", masked.Check, attempts, masked.Expected, masked.Got),
	}
}

// causeOf returns err's text without "InfrastructureError: ", which the report would otherwise have twice.
func causeOf(err error) string {
	return strings.ReplaceAll(err.Error(), cluster.InfrastructurePrefix, "")
}

// report is the only place where a miss becomes text.
func (c Checker) report(ctx context.Context, spec checkspec.Spec, m *miss, attempts int) *check.Error {
	failure := &check.Error{Attempts: attempts, Inconclusive: m.inconclusive, Logs: m.logs}
	pod := &corev1.Pod{ObjectMeta: c.Workload.ObjectMeta, Spec: c.Workload.Spec.Template.Spec}
	var started time.Time
	if m.pod != nil {
		pod, started, failure.Pod = m.pod, m.pod.CreationTimestamp.Time, m.pod.Name
	}
	options := c.Options
	options.Mask = slices.Concat(options.Mask, credentialsOf(spec))
	masker := redact.New(options.Mask)
	err := c.Cluster.Use(func(conn *cluster.Connection) (err error) {
		masker, err = podlog.NewReader(conn, options).MaskerFor(ctx, pod, started)
		return err
	})
	failure.Check, failure.Expected, failure.Got = masker.Quote(spec.Name(), maxQuoted), m.expected, m.got
	if m.expectedText != "" {
		failure.Expected += " " + masker.Quote(m.expectedText, maxQuoted)
	}
	if err != nil && m.gotText != "" {
		failure.Got += ", with a text that is withheld because its secrets cannot be masked: " + podlog.ErrorText(err, masker, maxQuoted)
	} else if text := masker.Line(m.gotText, maxQuoted); text != "" {
		failure.Got += ": " + text
	}
	return failure
}

// credentialsOf returns what a check sends that may be a secret, since an answer can repeat it.
func credentialsOf(spec checkspec.Spec) (values []string) {
	var header http.Header
	if spec.HTTP != nil {
		header = spec.HTTP.Header
	} else if spec.Prometheus != nil {
		header = spec.Prometheus.Header
	}
	for name, entries := range header {
		for _, value := range entries {
			if name != "Host" && name != "Accept" && name != "Content-Type" {
				_, token, _ := strings.Cut(value, " ")
				values = append(values, value, token)
			}
		}
	}
	return values
}

// withoutURL leaves out the address that a client's error quotes, whose query may hold a secret.
func withoutURL(err error) string {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return causeOf(err)
}
