//go:build e2e

package rollout_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// injectProxies adds a container that never ends to each new pod of the namespace, as a service mesh does.
func injectProxies(t *testing.T, namespace string) {
	t.Helper()
	const patch = `[{"op": "add", "path": "/spec/containers/0",
		"value": {"name": "mesh", "image": "localhost:5000/app:1", "command": ["app", "idle"]}}]`
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if assert.NoError(t, json.NewDecoder(r.Body).Decode(&review)) {
			review.Response = &admissionv1.AdmissionResponse{
				UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch),
			}
			assert.NoError(t, json.NewEncoder(w).Encode(review))
		}
	}))
	t.Cleanup(webhook.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	applyClusterWide(t, fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s},
		webhooks: [{name: mesh.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %q},
		  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
		  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]}`,
		namespace, webhook.URL, base64.StdEncoding.EncodeToString(certificate)))
	kube.Eventually(t, "the webhook is in force", func() bool {
		return strings.Contains(kube.Kubectl(t, "-n", namespace, "run", "check", "--image=none", "--dry-run=server", "--output=yaml"),
			"name: mesh")
	})
}

func TestAnInjectedProxyDoesNotHideAFailedJob(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	injectProxies(t, namespace)
	target := release(t, namespace, rollout.KindJob, "work", `restartPolicy: Never, `+crashes, "backoffLimit: 6")
	report := requireReason(t, wait(t, target, rollout.Options{Grace: time.Second}), rollout.ReasonJobFailed)
	assert.Contains(t, report.Message, "container mesh keeps the pod")
	assert.Equal(t, []string{"no database"}, report.Logs)
}
