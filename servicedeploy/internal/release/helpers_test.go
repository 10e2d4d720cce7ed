package release

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

// rig is a session on a fake API server, with the lasting lines that it printed.
type rig struct {
	*clustertest.Server
	Session
	t     *testing.T
	lines []string
}

// withRig runs test on a fake clock.
func withRig(t *testing.T, name string, test func(*testing.T, *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{Server: clustertest.New(t), t: t}
			var err error
			r.Cluster, err = cluster.New(r.Config())
			require.NoError(t, err)
			r.Waiter, err = rollout.NewWaiter(r.Config())
			require.NoError(t, err)
			r.Progress, r.Info = func(string) {}, func(line string) { r.lines = append(r.lines, line) }
			r.Warn = r.Info
			test(t, r)
		})
	})
}

func (r *rig) tree(text string) (tree Tree) {
	require.NoError(r.t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &tree))
	return tree
}

// put stores an object, which is in the namespace "default".
func (r *rig) put(resource, text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: r.tree(text)}
	object.SetNamespace("default")
	r.Put(resource, object)
	return object
}

// field reads a stored object's field, such as "spec.replicas".
func (r *rig) field(resource, name, path string) any {
	var tree Tree
	require.True(r.t, r.Load(resource, "default", name, &tree))
	value, _, _ := unstructured.NestedFieldNoCopy(tree, strings.Split(path, ".")...)
	return value
}

func (r *rig) run(step Step, w Write) error { return step(r.t.Context(), r.Session, w) }
