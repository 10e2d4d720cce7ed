//go:build e2e

package bench_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// giveUp is well past every tool's default timeout.
const giveUp = 15 * time.Minute

// goDefaults undoes what a developer has set for faster builds. Every tool is a Go program, and would obey it.
var goDefaults = []string{"GOGC=", "GOMEMLIMIT="}

// script is a list of commands that stops at the first failure.
type script struct {
	dir      string
	env      []string
	commands [][]string
}

// outcome is the result of a script, timed from the start of its first process to the exit of its last.
type outcome struct {
	seconds float64
	output  string
	err     error
}

// with returns a script of other commands in the same place.
func (s script) with(commands ...[]string) script {
	s.commands = commands
	return s
}

func (s script) run(ctx context.Context) outcome {
	ctx, cancel := context.WithTimeout(ctx, giveUp)
	defer cancel()
	var output strings.Builder
	var err error
	started := time.Now()
	for _, args := range s.commands {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, slices.Concat(os.Environ(), goDefaults, s.env), &output, &output
		cmd.WaitDelay = 10 * time.Second // A killed Pulumi's plugins would keep the output open.
		if err = cmd.Run(); err != nil {
			err = fmt.Errorf("%s: %w", strings.Join(args, " "), err)
			break
		}
	}
	return outcome{time.Since(started).Seconds(), output.String(), err}
}

// succeed runs a script that must not fail.
func (s script) succeed(b *testing.B) outcome {
	b.Helper()
	result := s.run(b.Context())
	require.NoError(b, result.err, result.output)
	return result
}
