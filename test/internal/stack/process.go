//go:build e2e

package stack

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// inputVariable names the file that holds the program's input.
const inputVariable = "STACK_PROGRAM_INPUT"

// InOwnProcess has Pulumi start the test binary as the program, so that it can be interrupted or killed.
// The package's TestMain must call [Main]. Pass a nil program to the operations.
func InOwnProcess() Option { return func(s *settings) { s.ownProcess = true } }

// Main runs the tests. When Pulumi has started the binary, it runs the program for the last [Stack.SetInput].
func Main[Input any](m *testing.M, program func(Input) pulumi.RunFunc) {
	file := os.Getenv(inputVariable)
	if file == "" {
		os.Exit(m.Run())
	}
	pulumi.Run(func(ctx *pulumi.Context) error {
		var input Input
		content, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(content, &input)
		}
		if err != nil {
			return err
		}
		return program(input)(ctx)
	})
}

func (s *Stack) projectOfTestBinary() (file string) {
	self, err := os.Executable()
	require.NoError(s.t, err)
	file = filepath.Join(s.t.TempDir(), "Pulumi.yaml")
	require.NoError(s.t, os.WriteFile(file, fmt.Appendf(nil, "name: e2e\nruntime: {name: go, options: {binary: %q}}\n", self), 0o600))
	return file
}

// SetInput passes a value to the program of [Main], as JSON.
func (s *Stack) SetInput(input any) {
	content, err := json.Marshal(input)
	require.NoError(s.t, err)
	require.NoError(s.t, os.WriteFile(s.Auto.Workspace().GetEnvVars()[inputVariable], content, 0o600))
}

// InterruptWhen runs `pulumi up` up to a moment, presses Ctrl-C, and returns the output.
func (s *Stack) InterruptWhen(moment func() bool) string {
	s.t.Helper()
	return s.stopWhen(moment, func(pid int) error { return syscall.Kill(pid, syscall.SIGINT) })
}

// KillWhen runs `pulumi up` up to a moment, kills all of its processes, and unlocks the stack.
func (s *Stack) KillWhen(moment func() bool) {
	s.t.Helper()
	s.stopWhen(moment, func(pid int) error {
		// The update leads a session, in which Pulumi gives each plugin a process group of its own.
		return exec.CommandContext(s.t.Context(), "pkill", "-KILL", "--session", strconv.Itoa(pid)).Run()
	})
	_, err := s.CLI("cancel", "--yes")
	require.NoError(s.t, err)
}

func (s *Stack) stopWhen(moment func() bool, stop func(pid int) error) string {
	s.t.Helper()
	up := exec.CommandContext(s.t.Context(), "pulumi", "up", "--yes", "--stack", name)
	up.Dir, up.Env = s.Auto.Workspace().WorkDir(), os.Environ()
	for key, value := range s.Auto.Workspace().GetEnvVars() {
		up.Env = append(up.Env, key+"="+value)
	}
	var output strings.Builder
	up.Stdout, up.Stderr, up.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setsid: true}
	require.NoError(s.t, up.Start())
	kube.Eventually(s.t, "the update gets that far", moment)
	require.NoError(s.t, stop(up.Process.Pid))
	require.Error(s.t, up.Wait(), "%s", &output)
	s.finish(output.String())
	return output.String()
}
