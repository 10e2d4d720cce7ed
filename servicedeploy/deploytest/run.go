package deploytest

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// The project and stack that a program runs as.
const (
	project   = "project"
	stackName = "test"
)

// What stands in the place of a value that cannot be shown.
const (
	// Masked replaces the value of a Pulumi secret.
	Masked = "[secret]"
	// Unresolved replaces a value that a preview does not know.
	Unresolved = "[unknown]"
)

// Option changes how a program runs.
type Option func(*settings)

type settings struct {
	preview, reveal bool
	config          map[string]string
	others          pulumi.MockResourceMonitor
}

// Preview runs the program as the preview of a new stack. IDs, and outputs such as an object's
// status that have no input, are unknown. So is [Unknown].
func Preview() Option { return func(s *settings) { s.preview = true } }

// Config sets stack config. A key without a colon is the project's own.
func Config(values map[string]string) Option {
	return func(s *settings) {
		for key, value := range values {
			if !strings.Contains(key, ":") {
				key = project + ":" + key
			}
			s.config[key] = value
		}
	}
}

// RevealSecrets leaves the values of secrets in the result.
func RevealSecrets() Option { return func(s *settings) { s.reveal = true } }

// OtherProviders answers function calls, reads of existing resources, and the resources of
// providers other than Kubernetes. Without it, a resource's outputs are its inputs, and a function
// call is an error.
func OtherProviders(mocks pulumi.MockResourceMonitor) Option {
	return func(s *settings) { s.others = mocks }
}

// Unknown returns a value that is not known, like the output of a resource that is yet to be
// created. Use it with [Preview].
func Unknown() pulumi.StringOutput {
	return pulumi.UnsafeUnknownOutput(nil).ApplyT(func(any) string { return "" }).(pulumi.StringOutput)
}

// Run runs program, and fails the test if it returns an error.
func Run(t testing.TB, program pulumi.RunFunc, options ...Option) *Stack {
	t.Helper()
	stack, err := Try(program, options...)
	if err != nil {
		t.Fatalf("the program failed: %v", err)
	}
	return stack
}

// Try runs program and returns its error. The stack holds whatever was registered before that.
func Try(program pulumi.RunFunc, options ...Option) (*Stack, error) {
	s := settings{config: map[string]string{}}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	if program == nil {
		return &Stack{}, errors.New("deploytest: the program is nil; pass the function that you give to pulumi.Run")
	}
	recorder := &recorder{settings: s}
	var exports map[string]pulumi.Input
	var running *pulumi.Context
	var returned error
	err := pulumi.RunErr(func(ctx *pulumi.Context) error {
		running = ctx
		ctx.Log = warningLog{ctx.Log, recorder}
		if s.preview {
			if err := ctx.RegisterStackTransformation(allowUnknownSecrets); err != nil {
				return err
			}
		}
		defer func() { exports = maps.Clone(ctx.GetCurrentExportMap()) }()
		returned = program(ctx)
		return returned
	}, pulumi.WithMocks(project, stackName, recorder), func(info *pulumi.RunInfo) {
		info.DryRun, info.Config = s.preview, s.config
	})

	recorder.mutex.Lock()
	defer recorder.mutex.Unlock()
	stack := &Stack{records: slices.Clone(recorder.records), warnings: slices.Clone(recorder.warnings), outputs: map[string]string{}}
	slices.SortFunc(stack.records, func(a, b record) int { return strings.Compare(a.URN, b.URN) })
	// The SDK wraps the program's own error, or drops it if a registration failed too.
	if returned != nil && errors.Is(err, returned) {
		return stack, returned
	}
	if err != nil {
		return stack, errors.Join(returned, err)
	}
	for name, export := range exports {
		result, err := internals.UnsafeAwaitOutput(running.Context(), pulumi.ToOutput(export))
		if err != nil {
			return stack, err
		}
		stack.outputs[name] = outputText(result, s.reveal)
	}
	return stack, stack.checkURNs()
}
