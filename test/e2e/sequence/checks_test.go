//go:build e2e

package sequence_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// requireProgramRuns checks that a green update has deployed all of the program.
func (w *world) requireProgramRuns() {
	t, namespace := w.t, w.stack.Namespace
	for where, want := range w.program.answers() {
		// An old pod may answer for a moment, because kube-proxy lags behind.
		kube.Eventually(t, fmt.Sprintf("%s answers %s", where, want), func() bool {
			return kube.Call(t, namespace, where[0], "/env/"+where[1]) == want
		})
	}
	require.Equal(t, w.program.Budget, kube.Exists(t, namespace, "poddisruptionbudgets", "web"))
	require.Equal(t, w.program.Rollback, kube.Exists(t, namespace, "configmaps", "store-release"))
	w.requireNothingLeftOver()
	jobs := kube.List[batchv1.Job](t, namespace, "jobs")
	require.Len(t, jobs, 1)
	require.EqualValues(t, 1, jobs[0].Status.Succeeded)
	require.Contains(t, jobs[0].Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: "SCHEMA", Value: strconv.Itoa(w.program.Schema)})
}

const canaryLabel, releaseLabel = "servicedeploy/canary", "servicedeploy/release"

func (w *world) requireNothingLeftOver() {
	kube.Eventually(w.t, "no canary and no Job of a release is left", func() bool {
		return kube.Kubectl(w.t, "-n", w.stack.Namespace, "get", "deployments,jobs", "-l", releaseLabel, "-o", "name") == ""
	})
}

// requireFaultIsContained checks that a service which was guarded when it broke still gives the right answers.
func (w *world) requireFaultIsContained() {
	name := w.program.Fault.Workload
	guarded := name != "migrate" && w.program.Rollback || name == "web" && w.program.Canary || w.program.has("store", missingImage)
	if w.unguarded = w.unguarded || !guarded; w.unguarded || !w.serving {
		return
	}
	w.note("%s must be unharmed", name)
	pod := kube.Get[appsv1.Deployment](w.t, w.stack.Namespace, "deployments", name).Spec.Template.Spec.Containers[0]
	require.False(w.t, slices.ContainsFunc(pod.Env, func(v corev1.EnvVar) bool { return v.Name == "ANSWER" }), "the bad release stayed")
	require.NotContains(w.t, pod.Command, "exit", "the bad release stayed")
	require.NotContains(w.t, pod.Image, "app:missing", "the bad release stayed")
	require.Equal(w.t, "ok", kube.Call(w.t, w.stack.Namespace, name, "/healthz"))
}

// watchWeb sends requests during a step. None may fail, unless the step has destroyed the service.
func (w *world) watchWeb() (requireKeptAnswering func()) {
	if !w.serving {
		return func() {}
	}
	stop := kube.SendTraffic(w.t, kube.URL(w.t, w.stack.Namespace, "web"))
	return func() {
		if seen := stop(); w.serving {
			require.Empty(w.t, seen.Failures, "web stopped answering")
			require.NotEmpty(w.t, seen.Answers)
		}
	}
}

// storedData is what the test has written through the service "store".
type storedData struct {
	dir, text string
	claim     types.UID
}

func (w *world) claim() *corev1.PersistentVolumeClaim {
	return kube.Get[corev1.PersistentVolumeClaim](w.t, w.stack.Namespace, "persistentvolumeclaims", "store-data")
}

func (w *world) writeData() {
	const path = "/file?path=/data/log"
	if w.data.text == "" {
		w.data.claim = w.claim().UID
	} else {
		require.Equal(w.t, w.data.text, kube.Call(w.t, w.stack.Namespace, "store", path), "store has lost its data")
	}
	w.data.text += fmt.Sprintf("release %d\n", len(w.released))
	kube.Put(w.t, w.stack.Namespace, "store", path, w.data.text)
}

// requireNoDataLost asks no pod, since none may run.
func (w *world) requireNoDataLost() {
	claim := w.claim()
	require.Equal(w.t, w.data.claim, claim.UID, "the claim was replaced")
	require.Nil(w.t, claim.DeletionTimestamp, "the claim is being deleted")
	text, err := os.ReadFile(filepath.Join(w.data.dir, "log"))
	require.NoError(w.t, err)
	require.Equal(w.t, w.data.text, string(text))
	require.NoFileExists(w.t, filepath.Join(w.data.dir, "clash"), "the volume has had two writers")
}

// requireNoSecretInView reads what the role "view" can.
func (w *world) requireNoSecretInView() {
	visible := kube.Kubectl(w.t, "-n", w.stack.Namespace, "get", "deployments,replicasets,jobs,configmaps", "-o", "yaml")
	require.NotContains(w.t, visible, "s3cret-")
}

// migrationLog has the Jobs since the last destroy. One step makes at most one, and does not delete it.
type migrationLog struct {
	seen []types.UID
	last migration
}

type migration struct {
	definition string
	succeeded  bool
}

// requireNoRepeatedMigration allows a new Job only if the one before it failed, or ran something else.
func (w *world) requireNoRepeatedMigration() {
	log := &w.migrations
	added := slices.DeleteFunc(kube.List[batchv1.Job](w.t, w.stack.Namespace, "jobs", "!"+releaseLabel), func(job batchv1.Job) bool {
		require.LessOrEqual(w.t, job.Status.Succeeded+job.Status.Failed, int32(1), "the Job %s ran more than one pod", job.Name)
		return slices.Contains(log.seen, job.UID)
	})
	require.LessOrEqual(w.t, len(added), 1, "one step made several Jobs")
	for _, job := range added {
		next := migration{definition: w.definitionOf(job), succeeded: job.Status.Succeeded > 0}
		require.False(w.t, log.last.succeeded && log.last.definition == next.definition, "the migration ran again for %s", next.definition)
		log.seen, log.last = append(log.seen, job.UID), next
	}
}

// definitionOf has the password itself, so that a Secret that was replaced for no reason excuses no run.
func (w *world) definitionOf(job batchv1.Job) string {
	container := job.Spec.Template.Spec.Containers[0]
	definition := fmt.Sprint(container.Image, container.Command)
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			variable.Value = string(kube.Get[corev1.Secret](w.t, w.stack.Namespace, "secrets", from.SecretKeyRef.Name).Data[from.SecretKeyRef.Key])
		}
		definition += fmt.Sprintf(" %s=%s", variable.Name, variable.Value)
	}
	return definition
}

// requirePodsHaveTheirSources checks that a pod that serves could start again.
func (w *world) requirePodsHaveTheirSources() {
	for _, pod := range kube.LivePods(w.t, w.stack.Namespace, "!"+batchv1.JobNameLabel) {
		if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }) {
			continue
		}
		for _, variable := range pod.Spec.Containers[0].Env {
			switch from := variable.ValueFrom; {
			case from != nil && from.SecretKeyRef != nil:
				require.True(w.t, kube.Exists(w.t, pod.Namespace, "secrets", from.SecretKeyRef.Name), "%s has lost its Secret", pod.Name)
			case from != nil && from.ConfigMapKeyRef != nil:
				require.True(w.t, kube.Exists(w.t, pod.Namespace, "configmaps", from.ConfigMapKeyRef.Name), "%s has lost its ConfigMap", pod.Name)
			}
		}
	}
}
