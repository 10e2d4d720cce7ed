//go:build e2e

// Package rollout_test runs package rollout against real pods, without Pulumi.
package rollout_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

const (
	app     = `name: app, image: "localhost:5000/app:1"`
	shell   = `name: app, image: "localhost:5000/busybox:1"`
	probe   = `readinessProbe: {httpGet: {path: /healthz, port: 3000}, periodSeconds: 1}`
	healthy = `containers: [{` + app + `, ` + probe + `}]`
	crashes = `containers: [{` + app + `, command: [app, exit, "3", "no database"]}]`
	// unschedulable keeps a rollout pending, with no container to run, until it is scaled to zero.
	unschedulable = healthy + `, nodeSelector: {absent: "true"}`

	// giveUp keeps a broken test from waiting for the default ten minutes.
	giveUp = 2 * time.Minute
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so the core count is too low a default.
	if err := flag.Set("test.parallel", "10"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(m.Run())
}

// apply applies one object and returns it as the server stored it.
func apply(t testing.TB, namespace, manifest string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), object))
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	stored, err := kube.Client(t).Resource(resource).Namespace(namespace).
		Apply(t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "test", Force: true})
	require.NoError(t, err)
	return stored
}

// applyClusterWide applies an object that has no namespace, until the end of the test.
func applyClusterWide(t *testing.T, manifest string) {
	t.Helper()
	object := apply(t, "", manifest)
	t.Cleanup(func() { kube.Kubectl(t, "delete", object.GetKind(), object.GetName()) })
}

// release applies a workload. The pod and the spec are YAML flow-style fields.
func release(t testing.TB, namespace string, kind rollout.Kind, name, pod string, spec ...string) rollout.Target {
	t.Helper()
	version := "batch/v1"
	if kind != rollout.KindJob {
		version = "apps/v1"
		spec = append(spec, fmt.Sprintf("selector: {matchLabels: {app: %s}}", name))
	}
	object := apply(t, namespace, fmt.Sprintf(
		`{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s,
		  template: {metadata: {labels: {app: %[3]s}}, spec: {terminationGracePeriodSeconds: 1, %[5]s}}}}`,
		version, kind, name, strings.Join(spec, ", "), pod))
	return rollout.Target{Kind: kind, Namespace: namespace, Name: name, UID: object.GetUID(), Generation: object.GetGeneration()}
}

func deploy(t testing.TB, namespace, pod string, spec ...string) rollout.Target {
	t.Helper()
	return release(t, namespace, rollout.KindDeployment, "web", pod, spec...)
}

func wait(t testing.TB, target rollout.Target, opts rollout.Options) error {
	t.Helper()
	if opts.Timeout == 0 {
		opts.Timeout = giveUp
	}
	return rollout.Wait(t.Context(), kube.Config(t), target, opts)
}

func requireReason(t testing.TB, err error, want rollout.Reason) *rollout.Error {
	t.Helper()
	var report *rollout.Error
	require.ErrorAs(t, err, &report)
	require.Equal(t, want, report.Reason, "%v", err)
	t.Log(err)
	return report
}

// background is a wait that runs while the test goes on.
type background struct {
	done chan error

	mu    sync.Mutex
	lines []string
}

func start(run func(rollout.Options) error) *background {
	b := &background{done: make(chan error, 1)}
	go func() {
		b.done <- run(rollout.Options{Timeout: giveUp, OnProgress: func(line string) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.lines = append(b.lines, line)
		}})
	}()
	return b
}

// shows returns once the latest progress line holds text.
func (b *background) shows(t testing.TB, text string) {
	t.Helper()
	kube.Eventually(t, "the progress line says "+text, func() bool {
		select {
		case err := <-b.done:
			t.Fatalf("the wait ended before it showed %q: %v", text, err)
		default:
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.lines) > 0 && strings.Contains(b.lines[len(b.lines)-1], text)
	})
}
