package servicedeploy_test

import (
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePackageDocumentationMapsEveryCall(t *testing.T) {
	text, err := os.ReadFile("doc.go")
	require.NoError(t, err)
	unlisted := map[string]bool{}
	for call := range reflect.TypeFor[*builder]().Methods() {
		unlisted[call.Name] = true
	}
	for _, name := range regexp.MustCompile(`\bWith\w*`).FindAllString(string(text), -1) {
		assert.True(t, unlisted[name], "doc.go names %s, which is not a call", name)
	}
	for _, word := range regexp.MustCompile(`\w+`).FindAllString(string(text), -1) {
		delete(unlisted, word)
	}
	assert.Empty(t, unlisted, "add these calls to a topic in doc.go")
}
