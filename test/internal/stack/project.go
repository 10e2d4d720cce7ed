//go:build e2e

package stack

import (
	"context"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"
)

// FromProject runs the program that a Pulumi.yaml describes. Pass a nil program to the operations.
// The language host compiles it each time, unless [Stack.UseBinary] is called.
func FromProject(projectFile string) Option {
	return func(s *settings) { s.projectFile = projectFile }
}

// copyProject keeps the stack's settings out of the checkout, since Pulumi writes them beside Pulumi.yaml.
func (s *Stack) copyProject(dir string) {
	s.t.Helper()
	project, err := workspace.LoadProject(s.settings.projectFile)
	require.NoError(s.t, err)
	project.Main, err = filepath.Abs(filepath.Join(filepath.Dir(s.settings.projectFile), project.Main))
	require.NoError(s.t, err)
	require.NoError(s.t, project.Save(filepath.Join(dir, "Pulumi.yaml")))
}

// UseBinary makes later operations run a compiled program, still in the folder of the project's source.
func (s *Stack) UseBinary(path string) {
	s.t.Helper()
	project, err := s.Auto.Workspace().ProjectSettings(context.Background())
	require.NoError(s.t, err)
	project.Runtime.SetOption("binary", path)
	require.NoError(s.t, s.Auto.Workspace().SaveProjectSettings(context.Background(), project))
}
