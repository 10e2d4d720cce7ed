// Package checks runs the checks of a release against its new pods.
package checks

import (
	"cmp"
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
}

// miss is an attempt that did not pass. It is not masked yet.
type miss struct {
	pod *corev1.Pod
	// expected and got are in our own words. Each is followed by what the program or the pod has said.
	expected, expectedText string
	got, gotText           string
	// logs are masked already.
	logs         []string
	inconclusive bool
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

// run returns a *check.Error, unless it is interrupted.
func (c Checker) run(ctx context.Context, spec checkspec.Spec, awaitConclusion bool) error {
	patience := time.Now().Add(spec.Limit())
	for attempts, failures := 1, 0; ; attempts++ {
		m := c.attempt(ctx, spec)
		if ctx.Err() != nil {
			return fmt.Errorf("the checks were interrupted\nThe next `pulumi up` runs them again: %w", ctx.Err())
		} else if m == nil {
			return nil
		}
		if !m.inconclusive {
			failures++
		}
		if failures >= ptr.Deref(spec.Attempts, 1) || m.inconclusive && (!awaitConclusion || time.Until(patience) < retryPause) {
			return c.report(ctx, spec, m, attempts)
		}
		_ = session.Sleep(ctx, retryPause) // The next attempt sees an interrupt.
	}
}

func (c Checker) attempt(ctx context.Context, spec checkspec.Spec) *miss {
	pods, err := c.candidates(ctx)
	switch {
	case err != nil:
		return &miss{expected: "a ready pod of the new release", got: "none", gotText: err.Error()}
	case spec.HTTP != nil:
		return c.request(ctx, spec, pods)
	case spec.Command != nil:
		return c.command(ctx, spec, &pods[0])
	case spec.Prometheus != nil:
		return c.query(ctx, spec, pods)
	default:
		return c.call(ctx, spec, pods)
	}
}

// candidates rides out a slow API server, or a pod that a drain has taken, since neither is the release's fault.
func (c Checker) candidates(ctx context.Context) ([]corev1.Pod, error) {
	var backoff cluster.Backoff
	for deadline := time.Now().Add(c.Options.Limits().Grace); ; {
		pods, err := c.Workload.NewPods(ctx, c.Session)
		if err == nil && len(pods) > 0 {
			return pods, nil
		}
		if cluster.Permanent(err) || time.Now().After(deadline) || !backoff.Sleep(ctx, err) {
			return nil, cmp.Or(err, errors.New("its pods are no longer ready"))
		}
	}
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
	candidate := checkspec.Candidate{
		Namespace: pods[0].Namespace, Pods: workload.Names(pods), URL: c.address(&pods[0]), Client: c.clientFor(&pods[0]),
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
			return nil
		}
		return &miss{expected: "no error", got: "one", gotText: err.Error()}
	case <-ctx.Done():
		return &miss{expected: fmt.Sprintf("a result within %s", spec.Limit()), got: "none"}
	}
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
	return err.Error()
}
