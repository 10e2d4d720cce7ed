//go:build e2e

package chaos_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// inPlace reports whether the workload has the release and no pod of another. For a Job, whether the release has completed.
func (r release) inPlace(t *testing.T, namespace string) bool {
	t.Helper()
	switch r.resource {
	case "jobs":
		return slices.ContainsFunc(kube.List[batchv1.Job](t, namespace, "jobs"), func(job batchv1.Job) bool {
			return strings.HasPrefix(job.Name, r.name) && r.isIn(job.Spec.Template.Spec) && job.Status.Succeeded > 0
		})
	case "cronjobs":
		return r.isIn(kube.Get[batchv1.CronJob](t, namespace, r.resource, r.name).Spec.JobTemplate.Spec.Template.Spec)
	}
	// The three kinds have their template in the same place.
	workload := kube.Get[struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}](t, namespace, r.resource, r.name)
	return r.isIn(workload.Spec.Template.Spec) &&
		!slices.ContainsFunc(kube.LivePods(t, namespace, "app="+r.name, "!"+batchv1.JobNameLabel, "!servicedeploy/canary"),
			func(pod corev1.Pod) bool { return !r.isIn(pod.Spec) })
}

func (r release) isIn(pod corev1.PodSpec) bool {
	return slices.Contains(pod.Containers[0].Env, corev1.EnvVar{Name: "VERSION", Value: fmt.Sprint(r.version)})
}

var temporary = regexp.MustCompile(`-(canary|check|pull)\b`)

// scaffolding lists what a service has of canaries, checks and early pulls. Each such object says so in its name.
func (s service) scaffolding(t *testing.T, namespace string) []string {
	t.Helper()
	return slices.DeleteFunc(s.everything(t, namespace), func(name string) bool { return !temporary.MatchString(name) })
}

// everything lists all that a service has, but for its claims, which outlast a destroy.
func (s service) everything(t *testing.T, namespace string) (found []string) {
	t.Helper()
	for _, resource := range []string{
		"deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs", "pods", "services", "poddisruptionbudgets",
		"configmaps", "secrets", "leases",
	} {
		for _, object := range kube.List[metav1.PartialObjectMetadata](t, namespace, resource) {
			if object.DeletionTimestamp == nil && slices.Contains(strings.Split(object.Name, "-"), s.name) {
				found = append(found, resource+"/"+object.Name)
			}
		}
	}
	return found
}

// lasting returns what list still finds once the garbage collector has had its time.
func lasting(list func() []string) []string {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		if found := list(); len(found) == 0 || time.Now().After(deadline) {
			return found
		}
	}
}
