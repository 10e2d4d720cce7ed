//go:build e2e

package movein_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func mustRun(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// buildImported compiles an imported project against this checkout. It reads its image from imageFile, so that a
// release needs no second build.
func buildImported(t *testing.T, project, imageFile string) (binary string) {
	dir, overlay := t.TempDir(), map[string]string{}
	add := func(name string, content []byte) {
		inModule, err := filepath.Abs(filepath.Join("imported", name))
		require.NoError(t, err)
		overlay[inModule] = filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(overlay[inModule], content, 0o600))
	}
	for _, name := range []string{"main.go", "services.go", "objects.go", "objects.yaml"} {
		content, err := os.ReadFile(filepath.Join(project, name))
		require.NoError(t, err)
		add(name, bytes.ReplaceAll(content, []byte(`"localhost:5000/app:1"`), []byte("image")))
	}
	add("image.go", fmt.Appendf(nil, "package main\nimport \"os\"\nvar image, _ = os.ReadFile(%q)\n", imageFile))
	list, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), list, 0o600))
	binary = filepath.Join(dir, "program")
	mustRun(t, "go", "build", "-ldflags=-s -w", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary, "./imported")
	return binary
}

// tutorialManifest names its Service otherwise than its Deployment, and has no preStop hook.
const tutorialManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: api-deployment}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - name: api
          image: localhost:5000/app:1
          env: [{name: MESSAGE, value: hello}]
          readinessProbe: {httpGet: {path: /healthz, port: 3000}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: api-service}
spec: {selector: {app: api}, ports: [{port: 80, targetPort: 3000}]}
`

func TestAnImportedNamespaceMovesInUnderLoad(t *testing.T) {
	t.Parallel()
	const password = "imported-hunter2"
	old, dir := &stack.Stack{Namespace: kube.Namespace(t)}, t.TempDir()
	command, project, imageFile := filepath.Join(dir, "servicedeploy"), filepath.Join(dir, "shop"), filepath.Join(dir, "image")
	t.Cleanup(func() { _ = exec.Command("kubectl", "delete", "clusterrole", old.Namespace).Run() })
	helm(t, old, "install", "old", "testdata/imported", "--set", "password="+password)
	apply(t, old, tutorialManifest)
	mustRun(t, "go", "build", "-ldflags=-s -w", "-o", command, "../../../cmd/servicedeploy")

	report := mustRun(t, command, "import", "--out", project, "-n", old.Namespace)
	assert.Contains(t, report, "Of 9 objects, 5 are in Go")
	assert.Contains(t, report, "helm uninstall --namespace="+old.Namespace+" old ")
	assert.NotContains(t, report+mustRun(t, "grep", "-r", "", project), password)
	s := stack.New(t, stack.NoImitation(), stack.FromProject(filepath.Join(project, "Pulumi.yaml")))
	s.Secret(password)
	s.UseBinary(buildImported(t, project, imageFile))

	everything := func() string {
		return identities(t, old, "deployments,services,serviceaccounts") + identities(t, old, "secret/login") +
			identities(t, old, "configmap/pages") + identities(t, old, "clusterrole/"+old.Namespace)
	}
	before := everything()
	kubectl(t, old, "rollout", "status", "deployments", "--timeout=3m")
	var stops []func() kube.Traffic
	for _, service := range []string{"web", "front", "api-service"} {
		requireAnswer(t, old, service, "hello")
		stops = append(stops, kube.SendTraffic(t, kube.URL(t, old.Namespace, service)))
	}
	for _, tag := range []string{"1", "2"} {
		require.NoError(t, os.WriteFile(imageFile, []byte("localhost:5000/app:"+tag), 0o600))
		assert.Empty(t, s.Up(nil).Destructive())
	}
	helm(t, old, "uninstall", "old", "--wait")
	s.RequireSettled()

	kube.Eventually(t, "only the new release runs", func() bool { return len(kube.List[corev1.Pod](t, old.Namespace, "pods")) == 3 })
	for path, want := range map[string]string{
		"/env/LAB_IMAGE": "app:2", "/env/PASSWORD": password, "/file?path=/etc/files/about": "about us",
	} {
		assert.Equal(t, want, kube.Call(t, old.Namespace, "web", path))
	}
	assert.False(t, kube.Exists(t, old.Namespace, "jobs", "wipe"), "the chart's hook has run")
	assert.Equal(t, map[string]string{"app": "api"}, kube.Get[corev1.Service](t, old.Namespace, "services", "api-service").Spec.Selector)
	assert.Equal(t, before, everything())
	for _, stop := range stops {
		traffic := stop()
		t.Logf("%d requests were answered", traffic.Answers["hello"])
		assert.Empty(t, traffic.Failures)
		assert.NotZero(t, traffic.Answers["hello"])
	}
}
