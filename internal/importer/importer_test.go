package importer_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
)

func importText(t testing.TB, input string) *importer.Project {
	t.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(input))
	require.NoError(t, err)
	project, err := importer.Import(set, importer.Options{Name: "app"})
	require.NoError(t, err)
	return project
}

func importShop(t *testing.T) *importer.Project {
	content, err := os.ReadFile("testdata/shop.yaml")
	require.NoError(t, err)
	return importText(t, string(content))
}

// workload returns a Deployment and its Service. container has further fields of its container.
func workload(name, container string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: server, image: "%[1]s:1", ports: [{containerPort: 8080}], %[2]s}]
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{name: http, port: 80, targetPort: 8080}]}
`, name, container)
}

// The round trip would pass if everything were kept as YAML.
func TestOnlyWhatNoCallCanMakeIsKeptAsYAML(t *testing.T) {
	project := importShop(t)
	file := filepath.Join(t.TempDir(), "objects.yaml")
	require.NoError(t, os.WriteFile(file, project.Files["objects.yaml"], 0o600))
	var kept []string
	for _, object := range documents(t, file) {
		kept = append(kept, text(object, "kind")+" "+text(object, "metadata", "name"))
	}
	assert.ElementsMatch(t, []string{
		"Namespace shop", "Secret web-cert", "ConfigMap proxy-files", "Ingress web-both", "PersistentVolumeClaim uploads",
		"Deployment by-expression", "Deployment from-the-future", "Widget big",
	}, kept)
	assert.Contains(t, project.Report("."), `unknown field "spec.template.spec.warpDrive". | shop/deployment/from-the-future`)
	assert.Contains(t, project.Report("."), "its selector is not a plain set of labels. | shop/deployment/by-expression")
	assert.Contains(t, project.Report("."), "since no controller reads them. | shop/job/migrate")
	assert.Contains(t, project.Report("."), "can see how it ended. | shop/job/migrate")
}

func TestNoValueOfASecretIsWrittenOrShown(t *testing.T) {
	project := importShop(t)
	all := project.Report(".")
	for _, content := range project.Files {
		all += string(content)
	}
	assert.NotContains(t, all, "hunter2")
	assert.NotContains(t, all, "aHVudGVyM")
	assert.Contains(t, all, "pulumi config set --secret -- db-login.password\n")
	assert.Contains(t, all, "pulumi config set --secret -- web-cert.tls.key    # in base64")
}

func TestAPasswordOutsideASecretIsPointedOut(t *testing.T) {
	report := importText(t, workload("web", "args: [--db-token=hunter2], unknown: 1, env: [{name: DB_PASSWORD, value: hunter2}]")+
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {API_KEY: hunter2, DSN: 'pg://me:hunter2@db'}}").Report(".")
	assert.Contains(t, report, "The argument --db-token is plain text")
	assert.Contains(t, report, "The key DSN is plain text")
	assert.Contains(t, report, "The variable DB_PASSWORD is plain text")
	assert.Contains(t, report, "The key API_KEY is plain text")
	assert.NotContains(t, report, "hunter2")
}

func TestTheSameInputGivesTheSameFiles(t *testing.T) {
	assert.Equal(t, importShop(t).Files, importShop(t).Files)
}

func TestSharedSettingsAreWrittenOnce(t *testing.T) {
	const container = "securityContext: {runAsUser: 1234}"
	source := string(importText(t, workload("a-1", container)+workload("b-1", container)).Files["services.go"])
	assert.Equal(t, 1, strings.Count(source, "1234"), source)
	assert.Equal(t, 2, strings.Count(source, "With(common)"), source)
}

func TestVariablesKeepTheirOrderWhereItCounts(t *testing.T) {
	source := importText(t, workload("web", "env: [{name: B, value: $(A)}, {name: A, value: late}]")).Files["services.go"]
	assert.Contains(t, string(source), `append(c.Env, corev1.EnvVar{Name: "B", Value: "$(A)"}, corev1.EnvVar{Name: "A", Value: "late"})`)
}

func TestAConfigMapKeepsItsNameIfAnythingMayReadItByThat(t *testing.T) {
	input := workload("web", "envFrom: [{configMapRef: {name: flags}}]") +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}, data: {A: b}}\n---\n"
	assert.Contains(t, string(importText(t, input).Files["main.go"]), `configmaps.New("flags"`)
	for _, reader := range []string{
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {from: flags}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{resources: [configmaps]}]}",
		workload("other", "envFrom: [{prefix: X, configMapRef: {name: flags}}]"),
	} {
		assert.Contains(t, string(importText(t, input+reader).Files["objects.yaml"]), "name: flags", reader)
	}
}

func TestAnAutoscalerThatIsKeptStillOwnsTheCount(t *testing.T) {
	source := string(importText(t, workload("web", "")+
		"---\n{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: s}, spec: {scaleTargetRef: {name: web}}}").Files["services.go"])
	assert.Contains(t, source, "WithExternalScaling()")
	assert.NotContains(t, source, "WithReplicas")
}

func TestAClaimWithOneWriterKeepsOne(t *testing.T) {
	input := workload("web", "volumeMounts: [{name: data, mountPath: /data}]") +
		"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}"
	input = strings.Replace(input, "containers:", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]\n      containers:", 1)
	assert.Contains(t, importText(t, input).Report("."), "Kept as YAML: several of its pods write to the claim data")
	alone := importText(t, strings.Replace(input, "replicas: 2", "replicas: 1", 1))
	assert.Contains(t, string(alone.Files["services.go"]), "WithRecreate()")
	assert.Contains(t, alone.Report("."), "Its old pod stops before the new one starts")
}

func TestAServiceOfTwoWorkloadsKeepsItsTarget(t *testing.T) {
	other, _, _ := strings.Cut(strings.Replace(workload("web", ""), "{name: web}", "{name: next}", 1), "---\napiVersion: v1")
	assert.NotContains(t, string(importText(t, workload("web", "")).Files["services.go"]), "TargetPort")
	assert.Contains(t, string(importText(t, workload("web", "")+other).Files["services.go"]), "TargetPort = intstr.FromInt32(8080)")
}

func TestALabelOfHelmsStaysIfSomethingSelectsByIt(t *testing.T) {
	const label = "helm.sh/chart: web-1"
	input := strings.NewReplacer("{labels: {app: web}}", "{labels: {app: web, "+label+"}}",
		"Service\nmetadata: {", "Service\nmetadata: {labels: {"+label+"}, ").Replace(workload("web", ""))
	selectedBy := func(kind string) string {
		other := "---\n{apiVersion: example.com/v1, kind: " + kind + ", metadata: {name: m}, spec: {selector: {matchLabels: {" + label + "}}}}"
		return importText(t, input+other).Report(".")
	}
	assert.NotContains(t, string(importText(t, input).Files["services.go"]), "helm.sh/chart")
	assert.NotContains(t, selectedBy("Budget"), "The pods lose")
	assert.Contains(t, selectedBy("ServiceMonitor"), "since a monitor selects by that. | service/web")
}

func TestASecretInsideAnotherObjectIsNotWritten(t *testing.T) {
	project := importText(t, workload("web", "")+
		"---\n{apiVersion: example.com/v1, kind: Template, metadata: {name: t}, objects: [{kind: Secret, stringData: {a: hunter2}}]}")
	assert.NotContains(t, project.Files, "objects.yaml")
	assert.Contains(t, project.Report("."), "it has a Secret inside")
}

func TestKeptTextReadsBackAsItWas(t *testing.T) {
	want := tree{"a": "x\u0085y", "b": "x\u007fy", "c": "a\n---\nb", "d": "1e3", "e": "on", "f": "\n x\n", "g": "\tx\ny", "<<": "h"}
	input, err := json.Marshal(tree{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": tree{"name": "t"}, "spec": want})
	require.NoError(t, err)
	var got struct{ Spec tree }
	require.NoError(t, yaml.Unmarshal(importText(t, string(input)).Files["objects.yaml"], &got))
	assert.Equal(t, want, got.Spec)
}

func TestAFieldOfTheWrongTypeIsRefused(t *testing.T) {
	set, err := manifest.Read([]string{"-"}, strings.NewReader(workload("web", "env: [{name: PORT, value: 80}]")))
	require.NoError(t, err)
	_, err = importer.Import(set, importer.Options{})
	assert.ErrorContains(t, err, "stdin:2: deployment/web: a field has the wrong type")
}

func TestNoFileIsOverwritten(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "services.go"), []byte("mine"), 0o600))
	require.ErrorContains(t, importText(t, workload("web", "")).Write(dir), "services.go exists")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func BenchmarkAThousandWorkloads(b *testing.B) {
	var input strings.Builder
	for i := range 1000 {
		input.WriteString(workload(fmt.Sprint("service-", i), fmt.Sprintf(`
        env: [{name: ID, value: "%d"}, {name: MODE, value: fast}, {name: TOKEN, valueFrom: {secretKeyRef: {name: s%[1]d, key: t}}}],
        resources: {requests: {cpu: 100m, memory: %[1]dMi}}, securityContext: {runAsUser: 1000, capabilities: {drop: [ALL]}},
        readinessProbe: {httpGet: {path: /ready, port: 8080}}, livenessProbe: {tcpSocket: {port: 8080}}`, i+1)))
	}
	b.ReportAllocs()
	for b.Loop() {
		require.NotContains(b, importText(b, input.String()).Files, "objects.yaml")
	}
}
