//go:build e2e

package kube

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// OneWriter is a command that serves, and holds the file /data/lock until it is stopped. It takes a second to stop. If it
// finds the file held, it writes its name to /data/clash.
var OneWriter = []string{"sh", "-c", `mkdir /data/lock || hostname >>/data/clash
	trap 'sleep 1; rmdir /data/lock; exit' TERM; /bin/app & wait`}

// RequireOneWriter fails the test if two pods with that command have run at once on the volume in dir.
func RequireOneWriter(t testing.TB, dir string) {
	t.Helper()
	require.DirExists(t, filepath.Join(dir, "lock"), "no pod holds the volume")
	require.NoFileExists(t, filepath.Join(dir, "clash"), "the volume has had two writers")
}
