package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// exported reports whether the object was read from a cluster.
func (o *Object) exported() bool { return o.GetUID() != "" || o.GetResourceVersion() != "" }

// reasonToSkip returns nil for an object that belongs in the program, and "" for one that a cluster makes by itself.
func (s *Set) reasonToSkip(o *Object) *string {
	annotation := func(key string) string { return o.Text("metadata", "annotations", key) }
	label := func(key string) string { return o.Text("metadata", "labels", key) }
	hook, owners := annotation("helm.sh/hook"), o.GetOwnerReferences()
	switch {
	case hook != "" && !strings.Contains(hook, "install") && !strings.Contains(hook, "upgrade"):
		return new("it is a Helm hook for a test, a rollback or an uninstall.")
	case o.holdsSecret():
		return new("it has a Secret inside, whose values must not reach the project.")
	case !o.exported():
		return nil
	case len(owners) > 0 && slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, owners[0].APIVersion),
		o.Is("v1", "ConfigMap") && slices.Contains([]string{"kube-root-ca.crt", "istio-ca-root-cert", "openshift-service-ca.crt"}, o.GetName()),
		o.Is("v1", "ServiceAccount") && o.GetName() == "default" && len(o.GetAnnotations()) == 0 &&
			o.Object["imagePullSecrets"] == nil && o.Object["automountServiceAccountToken"] == nil,
		o.Is("v1", "Service") && o.GetName() == "kubernetes" && label("provider") == "kubernetes",
		o.Is("v1", "Endpoints") && (label("endpoints.kubernetes.io/managed-by") != "" || o.Object["subsets"] == nil || leadsToPods(o) ||
			annotation("endpoints.kubernetes.io/last-change-trigger-time") != "" || o.GetName() == "kubernetes"),
		o.GetKind() == "EndpointSlice" && o.GetName() == "kubernetes",
		label("owner") == "helm" && strings.HasPrefix(o.GetName(), "sh.helm.release."):
		return new("")
	case len(owners) > 0:
		return new("another object owns it.")
	case o.GetDeletionTimestamp() != nil:
		return new("it is being deleted.")
	case !s.Live:
		return nil
	case label(stored.ManagedByLabel) == stored.Library || slices.ContainsFunc(o.GetManagedFields(), isPulumis):
		return new("a Pulumi stack has it already.")
	case o.Is("batch/v1", "Job") || o.Is("v1", "Pod"):
		return new("it was started once, and the program would start it again.")
	default:
		return nil
	}
}

func leadsToPods(endpoints *Object) (found bool) {
	Walk(endpoints.Object["subsets"], "", func(key, text string) { found = found || key == "kind" && text == "Pod" })
	return found
}

func isPulumis(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(entry.Manager, "pulumi-kubernetes")
}

var (
	// serverNotes are the annotations and labels that a cluster or kubectl writes.
	serverNotes = regexp.MustCompile(`^(kubectl\.kubernetes\.io/last-applied-configuration|deployment\.kubernetes\.io/revision|` +
		`deprecated\.daemonset\.template\.generation|pv\.kubernetes\.io/b.*|` +
		`volume\.(beta\.)?kubernetes\.io/(storage-provisioner|selected-node)|` +
		`(batch\.kubernetes\.io/)?controller-uid|batch\.kubernetes\.io/job-(name|tracking))$`)
	helmNotes = regexp.MustCompile(`^(meta\.helm\.sh/.*|helm\.sh/(chart|hook.*)|app\.kubernetes\.io/managed-by)$`)
	// reconcilerNotes are how Argo CD and Flux know their objects. They would delete one that the program marked again.
	reconcilerNotes = regexp.MustCompile(`^(argocd\.argoproj\.io/(tracking-id|instance)|(kustomize|helm)\.toolkit\.fluxcd\.io/name(space)?)$`)
	// byHand matches the field managers of deployment tools.
	byHand = regexp.MustCompile(`^(kubectl|helm|before-first-apply)`)
)

// clean removes what a server or a deployment tool has set, and the values of a Secret.
func (s *Set) clean(o *Object) error {
	if o.Text("metadata", "annotations", "helm.sh/hook") != "" {
		s.Notef(o, "It was a Helm hook, and is now deployed with the rest. Order workloads with After.")
	}
	if o.exported() {
		s.dropControllersNotes(o)
		cleanExported(o)
	}
	delete(o.Object, "status")
	o.FormerLabels = o.GetLabels()
	metadata, _ := o.Object["metadata"].(map[string]any)
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		delete(metadata, field)
	}
	for _, field := range []string{"labels", "annotations"} {
		entries, _ := metadata[field].(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			switch {
			case helmNotes.MatchString(key):
				s.Notef(o, "The old tool's own labels and annotations are gone: managed-by, helm.sh/chart, helm.sh/hook and meta.helm.sh.")
			case reconcilerNotes.MatchString(key):
				s.Notef(o, "Argo CD or Flux reconciles it, so free it before pulumi up. The program does not have their marks.")
			default:
				return serverNotes.MatchString(key)
			}
			return true
		})
		if len(entries) == 0 {
			delete(metadata, field)
		}
	}
	if o.Is("v1", "Secret") {
		return s.dropValues(o)
	}
	return nil
}

// dropControllersNotes leaves labels and annotations to a manager that has set nothing else, such as a cloud's load balancer.
// A takeover does the same.
func (s *Set) dropControllersNotes(o *Object) {
	entries := slices.DeleteFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource != "" })
	for _, entry := range entries {
		var owned map[string]map[string]map[string]any
		if len(entries) == 1 || entry.Operation != metav1.ManagedFieldsOperationUpdate || byHand.MatchString(entry.Manager) ||
			entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil || len(owned) != 1 {
			continue
		}
		for _, field := range []string{"labels", "annotations"} {
			for name := range owned["f:metadata"]["f:"+field] {
				if key, is := strings.CutPrefix(name, "f:"); is && !serverNotes.MatchString(key) {
					unstructured.RemoveNestedField(o.Object, "metadata", field, key)
					s.Notef(o, "Of its %s, %s is left to %s, which set it.", field, key, entry.Manager)
				}
			}
		}
	}
}

func cleanExported(o *Object) {
	spec, _ := o.Object["spec"].(map[string]any)
	o.SetFinalizers(nil)
	unstructured.RemoveNestedField(spec, "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
	switch {
	case o.Object["aggregationRule"] != nil:
		delete(o.Object, "rules")
	case strings.HasSuffix(o.GetKind(), "WebhookConfiguration"):
		// A copy would put an old certificate back after a renewal.
		webhooks, _ := o.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			if fields, is := webhook.(map[string]any); is && o.renewsItsCertificate() {
				unstructured.RemoveNestedField(fields, "clientConfig", "caBundle")
			}
		}
	case o.Is("v1", "Service"):
		if spec["clusterIP"] != "None" {
			delete(spec, "clusterIP")
		}
		if delete(spec, "clusterIPs"); spec["ipFamilyPolicy"] == "SingleStack" && fmt.Sprint(spec["ipFamilies"]) != "[IPv6]" {
			delete(spec, "ipFamilyPolicy")
			delete(spec, "ipFamilies")
		}
	case o.Is("v1", "PersistentVolumeClaim") && o.Text("metadata", "annotations", "pv.kubernetes.io/bound-by-controller") != "":
		delete(spec, "volumeName")
	case o.Is("batch/v1", "Job") && spec["manualSelector"] != true:
		delete(spec, "selector")
		labels, _, _ := unstructured.NestedFieldNoCopy(spec, "template", "metadata", "labels")
		entries, _ := labels.(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return serverNotes.MatchString(key) || key == "job-name" })
	}
}

// renewsItsCertificate reports whether something other than a deployment tool writes the object's caBundle.
func (o *Object) renewsItsCertificate() bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return !byHand.MatchString(entry.Manager) && strings.Contains(entry.FieldsV1.String(), "f:caBundle")
	})
}
