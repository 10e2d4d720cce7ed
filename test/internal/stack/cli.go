//go:build e2e

package stack

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
)

// findCLI runs `pulumi version`, which is needed only once.
var findCLI = sync.OnceValues(func() (auto.PulumiCommand, error) { return auto.NewPulumiCommand(nil) })

// unreadQueries has empty answers to the `pulumi stack` commands that the Automation API runs after each operation.
// A [Result] has nothing of them, and each start of the CLI costs 0.2 s of processor time.
var unreadQueries = map[string]string{"output": "{}", "history": "[]"}

// previewingCLI runs Pulumi for the Automation API, which has no way to leave --skip-preview out.
type previewingCLI struct {
	auto.PulumiCommand
	// flags take the place of --skip-preview. They are set for the length of one operation.
	flags []string
	// printed is the output of the last command that got them.
	printed string
}

func (c *previewingCLI) Run(
	ctx context.Context, dir string, stdin io.Reader, out, errOut []io.Writer, env []string, args ...string,
) (stdout, stderr string, code int, err error) {
	if c.flags != nil && args[0] == "stack" && unreadQueries[args[1]] != "" {
		return unreadQueries[args[1]], "", 0, nil
	}
	i := slices.Index(args, "--skip-preview")
	if i < 0 || c.flags == nil {
		return c.PulumiCommand.Run(ctx, dir, stdin, out, errOut, env, args...)
	}
	stdout, stderr, code, err = c.PulumiCommand.Run(ctx, dir, stdin, out, errOut, env, slices.Concat(args[:i], c.flags, args[i+1:])...)
	c.printed = stdout + stderr
	return stdout, stderr, code, err
}

// CLI runs a Pulumi command on this stack, such as CLI("state", "delete", urn, "--yes"), and returns
// all that it printed. It cannot run a program that is in the test's own process.
func (s *Stack) CLI(args ...string) (string, error) {
	s.t.Helper()
	text, err := s.pulumi(args...)
	s.finish(text)
	return text, err
}

func (s *Stack) pulumi(args ...string) (string, error) {
	// Not every command takes --stack.
	env := []string{"PULUMI_STACK=" + name}
	for key, value := range s.Auto.Workspace().GetEnvVars() {
		env = append(env, key+"="+value)
	}
	stdout, stderr, _, err := s.cli.Run(context.Background(), s.Auto.Workspace().WorkDir(), nil, nil, nil, env, args...)
	if err != nil {
		err = fmt.Errorf("pulumi %q: %w\n%s", args, err, stderr)
	}
	return stdout + stderr, err
}
