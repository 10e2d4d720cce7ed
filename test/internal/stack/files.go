//go:build e2e

package stack

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// StoredState returns every file of the stack's backend: its state, backups and history.
func (s *Stack) StoredState() string {
	s.t.Helper()
	var all strings.Builder
	root := strings.TrimPrefix(s.Auto.Workspace().GetEnvVars()["PULUMI_BACKEND_URL"], "file://")
	require.NoError(s.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	return all.String()
}
