// Package sessiontest gives tests a session on a fake API server.
package sessiontest

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

// Rig is such a session, with the lasting lines that it has printed.
type Rig struct {
	*clustertest.Server
	session.Session
	Lines []string
	t     *testing.T
}

// With runs test on a fake clock.
func With(t *testing.T, name string, test func(*testing.T, *Rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &Rig{Server: clustertest.New(t), t: t}
			var err error
			r.Cluster, err = cluster.New(r.Config())
			require.NoError(t, err)
			r.Waiter, err = rollout.NewWaiter(r.Config())
			require.NoError(t, err)
			r.Progress, r.Info = func(string) {}, func(line string) { r.Lines = append(r.Lines, line) }
			r.Warn = r.Info
			test(t, r)
		})
	})
}

// Tree decodes YAML.
func (r *Rig) Tree(text string) (tree session.Tree) {
	require.NoError(r.t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &tree))
	return tree
}

// Store puts an object in the namespace "default".
func (r *Rig) Store(resource, text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: r.Tree(text)}
	object.SetNamespace("default")
	r.Put(resource, object)
	return object
}

// Field reads a stored object's field, such as "spec.replicas".
func (r *Rig) Field(resource, name, path string) any {
	var tree session.Tree
	require.True(r.t, r.Load(resource, "default", name, &tree))
	return session.Field(tree, "/"+strings.ReplaceAll(path, ".", "/"))
}

// Serve stores the Deployment "api" with one ready pod, of the ReplicaSet "api-<version>", and returns it.
func (r *Rig) Serve(version string) session.Tree {
	template := `{metadata: {labels: {app: api}}, spec: {containers: [{name: api, image: "app:` + version + `"}]}}`
	fill := strings.NewReplacer("VERSION", version, "TEMPLATE", template).Replace
	r.Store("replicasets", fill(`{metadata: {name: api-VERSION, uid: setVERSION, labels: {app: api},
		ownerReferences: [{uid: ours, controller: true}]}, spec: {template: TEMPLATE}, status: {availableReplicas: 1}}`))
	r.Store("pods", fill(`{metadata: {name: api-VERSION-a, uid: podVERSION, labels: {app: api, pod-template-hash: "VERSION"},
		ownerReferences: [{name: api-VERSION, uid: setVERSION, controller: true}]}, spec: {containers: [{name: api, readinessProbe: {}}]},
		status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "1999-01-01T00:00:00Z"}],
		containerStatuses: [{name: api, ready: true, state: {running: {startedAt: "1999-01-01T00:00:00Z"}}}]}}`))
	return r.Store("deployments", fill(`{apiVersion: apps/v1, kind: Deployment,
		metadata: {name: api, uid: ours, annotations: {pulumi.com/skipAwait: "true"}},
		spec: {replicas: 1, selector: {matchLabels: {app: api}}, template: TEMPLATE},
		status: {observedGeneration: 9, replicas: 1, updatedReplicas: 1, availableReplicas: 1}}`)).Object
}
