package importer_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/gocode"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
)

var applications = flag.String("applications", "testdata/*.yaml", "the files to import, each as one application")

// The comparison shares no code with the importer: it reads the input by itself, and what the compiled program registers.
func TestTheCompiledProgramMeansWhatTheInputMeant(t *testing.T) {
	files, err := filepath.Glob(*applications)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	inputs, projects := make([][]tree, len(files)), make([]*importer.Project, len(files))
	for i, file := range files {
		set, err := manifest.Read([]string{file}, nil)
		require.NoError(t, err)
		projects[i], err = importer.Import(set, importer.Options{Name: "app"})
		require.NoError(t, err)
		inputs[i] = documents(t, file)
	}
	for i, rendered := range render(t, projects, inputs) {
		c, made := &comparison{}, documents(t, rendered)
		for _, want := range inputs[i] {
			c.compareObject(want, made)
		}
		assert.Empty(t, c.lost, "%s: fields that are lost", files[i])
		assert.Empty(t, c.added, "%s: fields that the input did not have", files[i])
		lines := func(name string) int { return bytes.Count(projects[i].Files[name], []byte("\n")) }
		t.Logf("%s: %d fields compared, %d lost, %d changed as reported; %d lines of Go, %d of loader, %d of YAML kept", filepath.Base(files[i]),
			c.fields, len(c.lost), c.reported, lines("main.go")+lines("services.go"), lines("objects.go"), lines("objects.yaml"))
	}
}

type tree = map[string]any

func documents(t *testing.T, file string) (all []tree) {
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, text := range regexp.MustCompile(`(?m)^---.*$`).Split(string(content), -1) {
		var document tree
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		if document != nil {
			all = append(all, document)
		}
	}
	return all
}

func text(object tree, path ...string) string {
	found, _, _ := unstructured.NestedString(object, path...)
	return found
}

// secretData returns a Secret's values in base64.
func secretData(secret tree) tree {
	data := tree{}
	for _, field := range []string{"data", "stringData"} {
		values, _, _ := unstructured.NestedStringMap(secret, field)
		for key, value := range values {
			if data[key] = value; field == "stringData" {
				data[key] = base64.StdEncoding.EncodeToString([]byte(value))
			}
		}
	}
	return data
}

// configFor does what the report asks a user to.
func configFor(project *importer.Project, input []tree) map[string]string {
	config := map[string]string{}
	for _, secret := range slices.DeleteFunc(slices.Clone(input), func(o tree) bool { return o["kind"] != "Secret" }) {
		for key, value := range secretData(secret) {
			name := text(secret, "metadata", "name") + "." + key
			if config[name] = value.(string); !strings.Contains(project.Report("."), name+"    # in base64") {
				plain, _ := base64.StdEncoding.DecodeString(config[name])
				config[name] = string(plain)
			}
		}
	}
	return config
}

// render compiles all projects into one binary, since linking is slow. That runs each project's own test, and
// writes the objects that it registers to a file.
func render(t *testing.T, projects []*importer.Project, inputs [][]tree) (files []string) {
	dir, overlay := t.TempDir(), map[string]string{}
	add := func(name string, content []byte) {
		inModule, err := filepath.Abs(filepath.Join("generated", name))
		require.NoError(t, err)
		overlay[inModule] = filepath.Join(dir, fmt.Sprint(len(overlay)))
		require.NoError(t, os.WriteFile(overlay[inModule], content, 0o600))
	}
	var imports, calls string
	for i, project := range projects {
		name := fmt.Sprint("app", i)
		for file, content := range project.Files {
			if strings.HasSuffix(file, ".go") || file == "objects.yaml" {
				add(name+"/"+strings.Replace(file, "_test", "test", 1), bytes.Replace(content, []byte("package main"), []byte("package "+name), 1))
			}
		}
		add(name+"/export.go", []byte("package "+name+"\nvar Program = program"))
		files = append(files, filepath.Join(dir, name+".yaml"))
		imports += fmt.Sprintf("import %q\n", gocode.Library+"/internal/importer/generated/"+name)
		calls += fmt.Sprintf("%s.TestTheProgramMakesEachWorkload(t)\nwrite(t, %q, deploytest.Run(t, %[1]s.Program, "+
			"deploytest.RevealSecrets(), deploytest.Config(%#[3]v)))\n", name, files[i], configFor(project, inputs[i]))
	}
	add("all_test.go", fmt.Appendf(nil, `package generated
		import ("os"; "testing"; %q)
		%s
		func TestAll(t *testing.T) { %s }
		func write(t *testing.T, file string, stack *deploytest.Stack) {
			if err := os.WriteFile(file, []byte(stack.YAML()), 0o600); err != nil { t.Fatal(err) }
		}`, gocode.Library+"/servicedeploy/deploytest", imports, calls))
	encoded, err := json.Marshal(tree{"Replace": overlay})
	require.NoError(t, err)
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "all.test")
	require.NoError(t, os.WriteFile(list, encoded, 0o600))
	build := []string{"go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", list, "-o", binary, "./generated"}
	for _, command := range [][]string{build, {binary}} {
		output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return files
}

// comparison collects the paths that differ. In a path, an item of a list goes by its name or the like.
type comparison struct {
	fields, reported int
	lost, added      []string
	// ports maps the names of the input's ports to their numbers.
	ports map[string][]any
}

// mockSuffix is what the mocks add to a name that Pulumi chooses.
const mockSuffix = "-00000000"

func (c *comparison) compareObject(want tree, rendered []tree) {
	name := text(want, "metadata", "name")
	at := slices.IndexFunc(rendered, func(got tree) bool {
		return got["kind"] == want["kind"] && text(got, "metadata", "namespace") == text(want, "metadata", "namespace") &&
			strings.TrimSuffix(text(got, "metadata", "name"), mockSuffix) == name
	})
	hook := text(want, "metadata", "annotations", "helm.sh/hook")
	if at < 0 && (strings.Contains(hook, "test") || strings.Contains(hook, "delete")) {
		return
	} else if at < 0 {
		c.lost = append(c.lost, fmt.Sprint(want["kind"], "/", name))
		return
	}
	if want["kind"] == "Secret" {
		want["data"] = secretData(want)
		delete(want, "stringData")
	}
	if c.ports == nil {
		c.ports = map[string][]any{}
	}
	wanted, got := map[string]any{}, map[string]any{}
	c.flatten(wanted, fmt.Sprint(want["kind"], "/", name), want)
	for _, other := range rendered {
		c.flatten(map[string]any{}, "", other) // For the names of its ports.
	}
	c.flatten(got, fmt.Sprint(want["kind"], "/", name), rendered[at])
	for path, value := range wanted {
		c.fields++
		switch made, has := got[path]; {
		case has && c.same(path, value, made), !has && isDefault.MatchString(fmt.Sprint(path, "=", value)):
		case mayChange.MatchString(path):
			c.reported++
		default:
			c.lost = append(c.lost, fmt.Sprintf("%s: %v, and is %v", path, value, made))
		}
	}
	for path, value := range got {
		if _, had := wanted[path]; !had && !isDefault.MatchString(fmt.Sprint(path, "=", value)) && !mayBeAdded.MatchString(path) &&
			!isDefaultPullPolicy(path, got) {
			c.added = append(c.added, fmt.Sprintf("%s: %v", path, value))
		}
	}
}

var (
	// isDefault matches a field with the value that Kubernetes gives it anyway.
	isDefault = regexp.MustCompile(`\.(protocol=TCP|type=(ClusterIP|RollingUpdate|Opaque)|replicas=1|minReplicas=1|periodSeconds=10|` +
		`timeoutSeconds=1|failureThreshold=3|successThreshold=1|initialDelaySeconds=0|scheme=HTTP|path=/|fieldRef.apiVersion=v1|` +
		`terminationGracePeriodSeconds=30|backoffLimit=6|concurrencyPolicy=Allow|suspend=false|podManagementPolicy=OrderedReady|partition=0|` +
		`rollingUpdate.(maxSurge=0|maxUnavailable=1)|revisionHistoryLimit=10|dnsPolicy=ClusterFirst|spec.restartPolicy=Always|` +
		`enableServiceLinks=true|host(Network|PID|IPC)=false|(readOnly|optional)=false|minReadySeconds=0|sessionAffinity=None|` +
		`(value|subPath|clusterIP)=|failedJobsHistoryLimit=1|terminationMessagePath=/dev/termination-log|` +
		`securityContext=map\[\]|progressDeadlineSeconds=600|internalTrafficPolicy=Cluster|defaultMode=420|publishNotReadyAddresses=false)$|` +
		`^ServiceAccount/.*automountServiceAccountToken=true$|(resources|[aA]nnotations|labels|nodeSelector|affinity)=map\[\]$`)
	// mayChange and mayBeAdded match the differences that the report lists.
	mayChange = regexp.MustCompile(`(labels|annotations)\.(helm\.sh/|app\.kubernetes\.io/managed-by)|spec\.serviceAccount$|` +
		`backend\.service\.port\.(name|number)$|ttlSecondsAfterFinished$|template\.metadata\.name(space)?$`)
	mayBeAdded = regexp.MustCompile(`metadata\.labels\.|annotations\.(pulumi\.com|servicedeploy)|preStop\.sleep\.seconds$|` +
		`terminationMessagePolicy$|spec\.serviceAccount$|ports\[\d+\]\.targetPort$|containers\[0\]\.ports\[\d+\]\.(name|containerPort)$|` +
		`unhealthyPodEvictionPolicy$|^(Secret|ConfigMap)/.*\.(immutable|ownerReferences.*)$|backend\.service\.port\.(name|number)$`)
)

func isDefaultPullPolicy(path string, fields map[string]any) bool {
	container, is := strings.CutSuffix(path, ".imagePullPolicy")
	image := fmt.Sprint(fields[container+".image"])
	return is && (fields[path] == "Always") == (strings.HasSuffix(image, ":latest") || !strings.Contains(image, ":"))
}

func (c *comparison) same(path string, want, got any) bool {
	wantText, gotText := fmt.Sprint(want), strings.TrimSuffix(fmt.Sprint(got), mockSuffix)
	if strings.Contains(path, ".resources.") || strings.HasSuffix(path, ".divisor") || strings.HasSuffix(path, ".sizeLimit") {
		wanted, err := resource.ParseQuantity(wantText)
		made, _ := resource.ParseQuantity(gotText)
		return wantText == gotText || err == nil && wanted.Equal(made)
	}
	if strings.HasSuffix(path, ".port") || strings.HasSuffix(path, ".targetPort") {
		return want == got || slices.Contains(c.ports[wantText], got) || slices.Contains(c.ports[gotText], want)
	}
	return wantText == gotText && fmt.Sprintf("%T", want) == fmt.Sprintf("%T", got)
}

func (c *comparison) flatten(into map[string]any, path string, value any) {
	switch node := value.(type) {
	case nil:
	case tree:
		if len(node) == 0 {
			into[path] = node
		} else if node["containerPort"] != nil {
			c.ports[text(node, "name")] = append(c.ports[text(node, "name")], node["containerPort"])
		}
		if node["serviceAccountName"] == nil && node["containers"] != nil { // The older field means the same.
			node["serviceAccountName"] = node["serviceAccount"]
		}
		for key, entry := range node {
			c.flatten(into, path+"."+key, entry)
		}
	case []any:
		keys := map[string][]string{".env": {"name"}, ".volumes": {"name"}, ".volumeMounts": {"mountPath"}, ".ports": {"containerPort", "port"}}
		for i, item := range node {
			id := fmt.Sprint(i)
			for _, key := range keys[filepath.Ext(path)] {
				if fields, _ := item.(tree); fields[key] != nil {
					id = fmt.Sprint(fields[key])
				}
			}
			c.flatten(into, path+"["+id+"]", item)
		}
	default:
		into[path] = value
	}
}
