package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestImportWritesAProjectOnce(t *testing.T) {
	out := filepath.Join(t.TempDir(), "shop")
	arguments := "import --out " + out + " -f ../../internal/importer/testdata/plain.yaml"
	code, stdout, stderr := invoke(t, "servicedeploy", arguments)
	assert.Zero(t, code, stderr)
	assert.Contains(t, stdout, "pulumi up")
	assert.FileExists(t, filepath.Join(out, "main.go"))

	code, _, stderr = invoke(t, "servicedeploy", arguments)
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, "never overwrites")
}
