package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata")

const replacementWarning = `A changed or removed line means a replacement: the next "pulumi up" deletes that resource from
every stack that has it. Keep the old URN, name and selector. If lines were only added, or the
example itself changed on purpose, run this test again with -update.`

// identities lists what Pulumi and Kubernetes know each resource by, and cannot change in place.
func identities(t *testing.T, stack *deploytest.Stack) string {
	t.Helper()
	var list strings.Builder
	for _, resource := range stack.Resources() {
		fmt.Fprintln(&list, resource.URN)
	}
	for document := range strings.SplitSeq(stack.YAML(), "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Namespace, Name string }
			Spec     struct{ Selector json.RawMessage }
		}
		require.NoError(t, yaml.Unmarshal([]byte(document), &object))
		line := fmt.Sprintf("%s %s %s", object.Kind, path.Join(object.Metadata.Namespace, object.Metadata.Name), object.Spec.Selector)
		fmt.Fprintln(&list, strings.TrimSpace(line))
	}
	return list.String()
}

func assertGolden(t *testing.T, file, got string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(got), 0o644))
	}
	want, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, string(want), got, replacementWarning)
}

func TestAnUpgradeReplacesNothing(t *testing.T) {
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			assertGolden(t, "testdata/"+string(m)+".golden", identities(t, deploy(t, m)))
		})
	}
}
