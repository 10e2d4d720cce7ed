package takeover

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

func tree(t *testing.T, text string) (parsed session.Tree) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &parsed))
	return parsed
}

func TestOnlyWhatIsAdoptedLeavesAHelmRecord(t *testing.T) {
	const stays = "# Source: a.yaml\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  text: |\n    ---\n    kind: Service\n"
	manifest := "---\nkind: Service\nmetadata: {name: web}\n---\n" + stays +
		"---\nkind: List\nitems: [{kind: Service, metadata: {name: listed}}, {kind: Role, metadata: {name: reader}}]\n"
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	require.NoError(t, json.NewEncoder(writer).Encode(map[string]string{"name": "shop", "manifest": manifest}))
	require.NoError(t, writer.Close())
	isService := without(func(object *session.Object) bool { return object.Kind == kindService })

	edited, err := editRecord(base64.StdEncoding.EncodeToString(packed.Bytes()), isService)
	require.NoError(t, err)
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(edited)))
	require.NoError(t, err)
	var record map[string]string
	require.NoError(t, json.NewDecoder(reader).Decode(&record))
	assert.Equal(t, map[string]string{
		"name": "shop", "manifest": "---\n" + stays + "---\nitems:\n- kind: Role\n  metadata:\n    name: reader\nkind: List\n",
	}, record)

	again, err := editRecord(edited, isService)
	require.NoError(t, err)
	assert.Empty(t, again)
	_, err = editRecord("hunter2", isService)
	assert.Equal(t, errRecord, err)
}

func TestControllersKeepTheirFields(t *testing.T) {
	entries, err := takenEntries(metadataOf(tree(t, `
apiVersion: v1
kind: Service
metadata:
  managedFields:
    - {manager: pipeline, operation: Apply, fieldsV1: {"f:spec": {"f:type": {}}, "f:metadata": {"f:finalizers": {}}}}
    - {manager: kubectl-label, operation: Update, fieldsV1: {"f:metadata": {"f:labels": {"f:team": {}}}}}
    - {manager: cloud, operation: Update, fieldsV1: {"f:metadata": {"f:annotations": {"f:balancer": {}}}}}
    - {manager: reporter, operation: Update, subresource: status, fieldsV1: {"f:status": {}}}
`)), "program")
	require.NoError(t, err)
	require.Len(t, entries, 3)
	assert.Equal(t, []string{"cloud", "reporter", "program"}, []string{entries[0].Manager, entries[1].Manager, entries[2].Manager})
	assert.JSONEq(t, `{"f:metadata": {"f:labels": {"f:team": {}}}, "f:spec": {"f:type": {}}}`, string(entries[2].FieldsV1.GetRawBytes()))
}

func TestWhatIsReconciledIsRefused(t *testing.T) {
	refusal := func(metadata string) error {
		return refuseReconciled(metadataOf(tree(t, "{kind: Service, metadata: {name: web, namespace: shop, "+metadata+"}}")))
	}
	const instance = "labels: {app.kubernetes.io/instance: shop}, "
	for metadata, want := range map[string]string{
		"annotations: {argocd.argoproj.io/tracking-id: a}":         "kubectl -n shop annotate service web argocd.argoproj.io/tracking-id-",
		instance + "managedFields: [{manager: argocd-controller}]": "Argo CD reconciles",
		"labels: {helm.toolkit.fluxcd.io/name: a}":                 "flux suspend helmrelease",
		"ownerReferences: [{kind: Redis, name: cache}]":            `belongs to the Redis "cache"`,
	} {
		assert.ErrorContains(t, refusal(metadata), want)
	}
	assert.NoError(t, refusal(instance+"managedFields: [{manager: helm}]"))
}

func TestNothingIsImportedTwice(t *testing.T) {
	found := Found{"service": tree(t, "{kind: Service, metadata: {name: web, namespace: default, uid: live}}")}
	id, err := found.ID("service", []Tracked{{Kind: "ServicePatch", UID: "live"}, {Kind: kindService, Namespace: "default", Name: "web"}})
	require.NoError(t, err)
	assert.Equal(t, "default/web", id, "neither a patch nor a namesake in another cluster is the object")
	id, err = found.ID("service", []Tracked{{Kind: kindService, Namespace: "default", Name: "web", UID: "earlier", Own: true}})
	require.NoError(t, err)
	assert.Empty(t, id)
	_, err = found.ID("service", []Tracked{{Kind: kindService, UID: "live", URN: "it's"}})
	assert.ErrorContains(t, err, `pulumi state delete --force 'it'\''s'`)
}

func TestAPlainSecretIsNotImported(t *testing.T) {
	live := tree(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {template: {spec: {containers: [{name: web, args: [--token=long-enough, public]}]}}}}`)
	own := &corev1.PodSpec{Containers: []corev1.Container{{Args: []string{"public"}}}}
	err := RefusePlainSecrets(live, own, []string{"long-enough"})
	require.ErrorContains(t, err, "in plain text")
	assert.NotContains(t, err.Error(), "long-enough")
	assert.NoError(t, RefusePlainSecrets(live, own, []string{"public", "token", ""}))
}
