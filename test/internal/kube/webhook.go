//go:build e2e

package kube

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// RewriteImages installs a mutating webhook that gives the first container of every Deployment and Job
// in the namespace this image, as a registry mirror's does. It returns once the webhook is in effect.
func RewriteImages(t testing.TB, namespace, image string) {
	t.Helper()
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, image)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: patch,
			PatchType: new(admissionv1.PatchTypeJSONPatch)}
		_ = json.NewEncoder(w).Encode(review) // The API server reports a broken answer.
	}))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	Apply(t, namespace, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: images.example.com
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{operations: [CREATE, UPDATE], apiGroups: [apps, batch], apiVersions: [v1], resources: [deployments, jobs]}]
  sideEffects: None
  admissionReviewVersions: [v1]
`, namespace, server.URL, base64.StdEncoding.EncodeToString(authority)))
	t.Cleanup(func() { Kubectl(t, "delete", "mutatingwebhookconfiguration", namespace) })
	Eventually(t, "the webhook is in effect", func() bool {
		return image == Kubectl(t, "-n", namespace, "create", "job", "trial", "--image=other", "--dry-run=server",
			"-o", "jsonpath={.spec.template.spec.containers[0].image}")
	})
}
