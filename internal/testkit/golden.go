package testkit

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata")

const replacementWarning = `A changed or removed line means a replacement: the next "pulumi up" deletes that resource from
every stack that has it. Keep the old URN, name and selector. If lines were only added, or the
example itself changed on purpose, run this test again with -update.`

const storedWarning = `Users' stacks hold what this file shows, so their next "pulumi up" applies the difference: a changed
pod template rolls pods and runs Jobs again, and a changed marker input waits again. If that is
intended, or the program itself changed, run this test again with -update.`

// Identities compares a stack's identities with the file.
func Identities(t *testing.T, file, got string) {
	t.Helper()
	golden(t, file, got, replacementWarning)
}

// Stored compares what Pulumi would store of a program with the file.
func Stored(t *testing.T, file, got string) {
	t.Helper()
	golden(t, file, got, storedWarning)
}

func golden(t *testing.T, file, got, warning string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(got), 0o644))
	}
	want, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, string(want), got, warning)
}
