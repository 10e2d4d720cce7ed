//go:build e2e

// Package stack drives the real Pulumi engine and provider against the lab's cluster.
package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// Stack is a new stack with a namespace and a state directory of its own.
type Stack struct {
	Auto      auto.Stack
	Namespace string
	t         testing.TB
	// lastText is what the last update or preview printed.
	lastText string
}

// New makes a stack whose programs run in the test's own process.
func New(t testing.TB) *Stack {
	t.Helper()
	s := &Stack{t: t, Namespace: kube.Namespace(t)}
	var err error
	s.Auto, err = auto.NewStackInlineSource(context.Background(), "test", "e2e", func(*pulumi.Context) error { return nil },
		auto.WorkDir(t.TempDir()), auto.EnvVars(map[string]string{"PULUMI_BACKEND_URL": "file://" + t.TempDir()}))
	require.NoError(t, err)
	// Assertions cut a long text short, and Pulumi prints its errors last.
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the last operation ended with:\n%s", s.lastText[max(len(s.lastText)-8000, 0):])
		}
	})
	return s
}

// NS is the namespace as an input.
func (s *Stack) NS() pulumi.StringInput { return pulumi.String(s.Namespace) }

// Configure sets a key of the stack's config.
func (s *Stack) Configure(key, value string) {
	s.t.Helper()
	require.NoError(s.t, s.Auto.SetConfig(context.Background(), key, auto.ConfigValue{Value: value}))
}

// Result is what one operation did.
type Result struct {
	// Changes has an entry such as "update Deployment api" for each resource that was not left alone.
	Changes []string
	// Text is everything that the operation printed, and its error.
	Text    string
	Outputs auto.OutputMap
}

// Destructive returns the changes that delete or replace something.
func (r Result) Destructive() []string {
	return slices.DeleteFunc(slices.Clone(r.Changes), func(change string) bool {
		return !strings.HasPrefix(change, "delete ") && !strings.HasPrefix(change, "replace ")
	})
}

// record runs one operation, and collects its steps.
func (s *Stack) record(program pulumi.RunFunc, run func(chan<- events.EngineEvent) (string, error)) (Result, error) {
	if program != nil {
		s.Auto.Workspace().SetProgram(program)
	}
	stream := make(chan events.EngineEvent)
	changes := make(chan []string)
	go func() {
		var seen []string
		for event := range stream {
			if event.ResourcePreEvent == nil {
				continue
			}
			step := event.ResourcePreEvent.Metadata
			if slices.Contains([]apitype.OpType{apitype.OpCreate, apitype.OpUpdate, apitype.OpReplace, apitype.OpDelete}, step.Op) {
				urn := resource.URN(step.URN)
				seen = append(seen, fmt.Sprintf("%s %s %s", step.Op, urn.Type().Name(), urn.Name()))
			}
		}
		slices.Sort(seen)
		changes <- seen
	}()
	text, err := run(stream)
	if err != nil {
		text += err.Error()
	}
	s.lastText = text
	return Result{Changes: <-changes, Text: text}, err
}

// TryUp runs an update.
func (s *Stack) TryUp(program pulumi.RunFunc, opts ...optup.Option) (Result, error) {
	var outputs auto.OutputMap
	result, err := s.record(program, func(stream chan<- events.EngineEvent) (string, error) {
		up, err := s.Auto.Up(context.Background(), append(opts, optup.EventStreams(stream), optup.Diff(), optup.Parallel(32))...)
		outputs = up.Outputs
		return up.StdOut + up.StdErr, err
	})
	result.Outputs = outputs
	return result, err
}

// Up runs an update that must succeed.
func (s *Stack) Up(program pulumi.RunFunc, opts ...optup.Option) Result {
	s.t.Helper()
	result, err := s.TryUp(program, opts...)
	require.NoError(s.t, err)
	return result
}

// Fail runs an update that must fail.
func (s *Stack) Fail(program pulumi.RunFunc, opts ...optup.Option) Result {
	s.t.Helper()
	result, err := s.TryUp(program, opts...)
	require.Error(s.t, err, "the update passed:\n%s", result.Text)
	return result
}

// TryPreview runs a preview.
func (s *Stack) TryPreview(program pulumi.RunFunc) (Result, error) {
	return s.record(program, func(stream chan<- events.EngineEvent) (string, error) {
		preview, err := s.Auto.Preview(context.Background(), optpreview.EventStreams(stream), optpreview.Diff())
		return preview.StdOut + preview.StdErr, err
	})
}

// Preview runs a preview that must succeed.
func (s *Stack) Preview(program pulumi.RunFunc) Result {
	s.t.Helper()
	result, err := s.TryPreview(program)
	require.NoError(s.t, err)
	return result
}

// Refresh runs a refresh that must succeed.
func (s *Stack) Refresh(opts ...optrefresh.Option) {
	s.t.Helper()
	_, err := s.Auto.Refresh(context.Background(), opts...)
	require.NoError(s.t, err)
}

// RequireSettled fails unless a refresh, and then an update with the last program, change nothing.
func (s *Stack) RequireSettled() {
	s.t.Helper()
	s.Refresh(optrefresh.ExpectNoChanges(), optrefresh.Diff())
	result := s.Up(nil)
	require.Empty(s.t, result.Changes, result.Text)
}

// Destroy runs a destroy that must succeed.
func (s *Stack) Destroy(opts ...optdestroy.Option) {
	s.t.Helper()
	_, err := s.Auto.Destroy(context.Background(), opts...)
	require.NoError(s.t, err)
}
