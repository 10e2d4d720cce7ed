package manifest_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
)

const ofShop = "meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: prod"

// liveItems has the items of each resource. One that is not here may not be listed.
var liveItems = map[string]string{
	"services": `
- kind: Service
  metadata:
    name: web
    uid: a
    annotations: {` + ofShop + `, balancer: lb-7, own: kept, argocd.argoproj.io/tracking-id: x}
    managedFields:
      - {manager: helm, operation: Update, fieldsV1: {"f:spec": {}}}
      - {manager: cloud, operation: Update, fieldsV1: {"f:metadata": {"f:annotations": {"f:balancer": {}}}}}
      - {manager: kubectl-annotate, operation: Update, fieldsV1: {"f:metadata": {"f:annotations": {"f:own": {}}}}}
  spec: {clusterIP: 10.0.0.7}
- {kind: Service, metadata: {name: moved, uid: b, managedFields: [{manager: pulumi-kubernetes-1a}]}}
- {kind: Service, metadata: {name: operated, uid: c, ownerReferences: [{apiVersion: example.com/v1, kind: Redis, name: r}]}}`,
	"pods": `[{kind: Pod, metadata: {name: debug, uid: d}}]`,
	"persistentvolumes": `
- {kind: PersistentVolume, metadata: {name: ours, uid: e, annotations: {` + ofShop + `}}}
- {kind: PersistentVolume, metadata: {name: theirs, uid: f, annotations: {meta.helm.sh/release-name: other}}}`,
}

func serveNamespace(t *testing.T, w http.ResponseWriter, r *http.Request) {
	var answer any
	switch resource := path.Base(r.URL.Path); resource {
	case "api", "apis":
		answer = map[string]any{"versions": []string{"v1"}}
	case "v1":
		var resources []any
		for _, name := range strings.Fields("services pods secrets configmaps persistentvolumes") {
			resources = append(resources, map[string]any{
				"name": name, "namespaced": name != "persistentvolumes", "verbs": []string{"list", "create", "patch"},
			})
		}
		answer = map[string]any{"groupVersion": "v1", "resources": resources}
	default:
		assert.NotEqual(t, "secrets", resource)
		if liveItems[resource] == "" {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		var items []map[string]any
		assert.NoError(t, yaml.Unmarshal([]byte(liveItems[resource]), &items))
		for _, item := range items {
			item["apiVersion"] = "v1"
		}
		answer = map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
	}
	w.Header().Set("Content-Type", "application/json")
	assert.NoError(t, json.NewEncoder(w).Encode(answer))
}

func TestANamespaceGivesOnlyWhatAPersonDeployed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serveNamespace(t, w, r) }))
	defer server.Close()
	config := &rest.Config{Host: server.URL}
	set, err := manifest.ReadNamespace(t.Context(), discovery.NewDiscoveryClientForConfigOrDie(config), dynamic.NewForConfigOrDie(config),
		"prod", "")
	require.NoError(t, err)
	require.Len(t, set.Objects, 2)
	assert.Equal(t, "persistentvolume/ours", set.Objects[1].String())
	assert.Equal(t, map[string]string{"own": "kept"}, set.Objects[0].GetAnnotations())
	assert.Empty(t, set.Objects[0].Text("spec", "clusterIP"))
	assert.Equal(t, []manifest.Release{{Namespace: "prod", Name: "shop"}}, set.Releases)
	var notes string
	for _, note := range set.Notes {
		notes += note.Object + ": " + note.Text + "\n"
	}
	for _, want := range []string{
		"configmaps: Not read", "pod/debug: Left out", "service/moved: Left out", "service/operated: Left out",
		"balancer is left to cloud", "service/web: Argo CD or Flux reconciles it",
	} {
		assert.Contains(t, notes, want)
	}
}
