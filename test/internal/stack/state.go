//go:build e2e

package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/stretchr/testify/require"
)

// Outputs returns what the program has exported.
func (s *Stack) Outputs() auto.OutputMap {
	s.t.Helper()
	outputs, err := s.Auto.Outputs(context.Background())
	require.NoError(s.t, err)
	return outputs
}

// ExportedState returns what `pulumi stack export` prints, in which secrets are encrypted.
func (s *Stack) ExportedState() string {
	s.t.Helper()
	state, err := s.pulumi("stack", "export")
	require.NoError(s.t, err)
	return state
}

// StoredState returns every file of the stack's backend: its state, backups and history.
func (s *Stack) StoredState() string {
	s.t.Helper()
	var all strings.Builder
	require.NoError(s.t, filepath.WalkDir(s.backend, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	return all.String()
}

// checkpoint reads the current state. Unlike the others, it may run during an update.
func (s *Stack) checkpoint() ([]byte, error) {
	files, err := filepath.Glob(filepath.Join(s.backend, ".pulumi", "stacks", "*", name+".json"))
	if err != nil || len(files) != 1 {
		return nil, errors.Join(err, fmt.Errorf("found the state files %q, and not one", files))
	}
	return os.ReadFile(files[0])
}
