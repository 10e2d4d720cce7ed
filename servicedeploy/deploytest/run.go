package deploytest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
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
	project, stack  string
	preview, reveal bool
	config          []map[string]string
	others          pulumi.MockResourceMonitor
}

// Preview runs the program as the preview of a new stack. IDs, and outputs such as an object's
// status that have no input, are unknown. So is [Unknown].
func Preview() Option { return func(s *settings) { s.preview = true } }

// Config sets stack config. A key without a colon is the project's own.
func Config(values map[string]string) Option {
	return func(s *settings) { s.config = append(s.config, values) }
}

// InStack runs the program as that project and stack, for a program that looks at their names, and
// for its real URNs. The defaults are "project" and "test".
func InStack(project, stack string) Option {
	return func(s *settings) { s.project, s.stack = project, stack }
}

// qualifiedConfig is resolved last, because the project may be named after the config.
func (s settings) qualifiedConfig() map[string]string {
	qualified := map[string]string{}
	for _, values := range s.config {
		for key, value := range values {
			if !strings.Contains(key, ":") {
				key = s.project + ":" + key
			}
			qualified[key] = value
		}
	}
	return qualified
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
	s := settings{project: "project", stack: "test"}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	if program == nil {
		return &Stack{}, errors.New("deploytest: the program is nil; pass the function that you give to pulumi.Run")
	}
	if _, err := tokens.ParseStackName(s.stack); err != nil || tokens.ValidateProjectName(s.project) != nil {
		return &Stack{}, fmt.Errorf("deploytest: InStack(%q, %q): use letters, digits, -, _ and . in both, "+
			"and leave out the organization", s.project, s.stack)
	}
	config := s.qualifiedConfig()
	recorder := &recorder{settings: s}
	recorder.namespaces.Store("", resource.NewProperty(cmp.Or(config["kubernetes:namespace"], "default")))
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
	}, pulumi.WithMocks(s.project, s.stack, recorder), func(info *pulumi.RunInfo) {
		info.DryRun, info.Config = s.preview, config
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
