//go:build e2e

package stack

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
)

// TryUp runs `pulumi up`. Here and below, a nil program means the last one.
func (s *Stack) TryUp(program pulumi.RunFunc, opts ...optup.Option) (Result, error) {
	s.t.Helper()
	return s.up(program, opts)
}

// Up runs an update that must succeed.
func (s *Stack) Up(program pulumi.RunFunc, opts ...optup.Option) Result {
	s.t.Helper()
	result, err := s.TryUp(program, opts...)
	require.NoError(s.t, err)
	return result
}

// Fail runs an update that must fail. The result says whether its preview did.
func (s *Stack) Fail(program pulumi.RunFunc, opts ...optup.Option) Result {
	s.t.Helper()
	result, err := s.TryUp(program, opts...)
	require.Error(s.t, err, "the update passed:\n%s", result.Text)
	return result
}

// UpStrict runs `pulumi up --strict`, which holds the update to what its preview showed.
func (s *Stack) UpStrict(program pulumi.RunFunc, opts ...optup.Option) (Result, error) {
	s.t.Helper()
	return s.up(program, opts, "--strict")
}

// UpWithPlan runs `pulumi preview --save-plan`, and then `pulumi up --plan`.
func (s *Stack) UpWithPlan(program pulumi.RunFunc) (Result, error) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "plan.json")
	if preview, err := s.TryPreview(program, optpreview.Plan(file)); err != nil {
		preview.Changes = nil
		return preview, err
	}
	plan, err := os.ReadFile(file)
	require.NoError(s.t, err)
	s.requireNoSecretIn("the saved plan", string(plan))
	return s.TryUp(nil, optup.Plan(file))
}

func (s *Stack) up(program pulumi.RunFunc, opts []optup.Option, flags ...string) (Result, error) {
	s.t.Helper()
	s.setProgram(program)
	return s.recordWrite(func() error {
		_, err := s.Auto.Up(context.Background(), append([]optup.Option{optup.Diff(), optup.Parallel(32)}, opts...)...)
		return err
	}, flags...)
}

func (s *Stack) setProgram(program pulumi.RunFunc) {
	if program != nil {
		s.Auto.Workspace().SetProgram(program)
	}
}

// TryPreview runs `pulumi preview`.
func (s *Stack) TryPreview(program pulumi.RunFunc, opts ...optpreview.Option) (Result, error) {
	s.t.Helper()
	s.setProgram(program)
	return s.recordPreview(opts...)
}

// Preview runs a preview that must succeed.
func (s *Stack) Preview(program pulumi.RunFunc, opts ...optpreview.Option) Result {
	s.t.Helper()
	result, err := s.TryPreview(program, opts...)
	require.NoError(s.t, err)
	return result
}

// TryRefresh runs `pulumi refresh`.
func (s *Stack) TryRefresh(opts ...optrefresh.Option) (Result, error) {
	s.t.Helper()
	return s.recordWrite(func() error {
		_, err := s.Auto.Refresh(context.Background(), opts...)
		return err
	})
}

// Refresh runs a refresh that must succeed.
func (s *Stack) Refresh(opts ...optrefresh.Option) {
	s.t.Helper()
	_, err := s.TryRefresh(opts...)
	require.NoError(s.t, err)
}

// RequireSettled fails unless a refresh, and then an update with the last program, change nothing.
func (s *Stack) RequireSettled() {
	s.t.Helper()
	s.Refresh(optrefresh.ExpectNoChanges(), optrefresh.Diff())
	result := s.Up(nil)
	require.Empty(s.t, result.Changes, result.Text)
}

// TryDestroy runs `pulumi destroy`.
func (s *Stack) TryDestroy(opts ...optdestroy.Option) (Result, error) {
	s.t.Helper()
	return s.recordWrite(func() error {
		_, err := s.Auto.Destroy(context.Background(), opts...)
		return err
	})
}

// Destroy runs a destroy that must succeed.
func (s *Stack) Destroy(opts ...optdestroy.Option) {
	s.t.Helper()
	_, err := s.TryDestroy(opts...)
	require.NoError(s.t, err)
}
