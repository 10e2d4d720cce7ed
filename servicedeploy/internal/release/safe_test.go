package release

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func TestACanaryGetsTheNearestShare(t *testing.T) {
	for serving := 1; serving <= 40; serving++ {
		for percent := 1; percent <= 99; percent++ {
			count := canaryPods(serving, percent)
			require.True(t, count >= 1 && count <= mostPerServingPod*serving, "%d pods beside %d", count, serving)
			for other := 1; other <= mostPerServingPod*serving; other++ {
				if math.Abs(shareOf(other, serving)-float64(percent)) < math.Abs(shareOf(count, serving)-float64(percent)) {
					t.Fatalf("beside %d pods, %d come nearer to %d%% than %d", serving, other, percent, count)
				}
			}
		}
	}
	assert.Equal(t, 1, canaryPods(0, 50), "the old pods went during the canary")
}

func TestPatienceFollowsTheOldPods(t *testing.T) {
	tookToStart := func(d time.Duration) corev1.Pod {
		started := metav1.Unix(1e9, 0)
		return corev1.Pod{Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(started.Add(d))}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}}},
		}}
	}
	assert.Equal(t, 30*time.Second, patienceFor([]corev1.Pod{tookToStart(time.Second)}))
	assert.Equal(t, 200*time.Second, patienceFor([]corev1.Pod{tookToStart(20 * time.Second), tookToStart(5 * time.Second)}))
}

// guarded returns a Safe with a record, whose credentials may do all but what is denied.
func (r *rig) guarded(denied ...string) (safe *Safe, rollbacks *int) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.HasSuffix(request.URL.Path, "/selfsubjectaccessreviews") {
			return false
		}
		body, _ := io.ReadAll(request.Body)
		allowed := true
		for _, text := range denied {
			allowed = allowed && !strings.Contains(string(body), text)
		}
		_, _ = fmt.Fprintf(w, `{"status": {"allowed": %t}}`, allowed)
		return true
	})
	record := r.put("configmaps", `metadata: {name: api-release, uid: record}`)
	rollbacks = new(int)
	return &Safe{
		Kind:    rollout.KindDeployment,
		Service: "api", Rollback: true, CountRollback: func() { *rollbacks++ },
		Record:  func(context.Context) (*Object, error) { return decode[Object](record.Object) },
		Rollout: func(context.Context) (Rollout, error) { return Rollout{}, nil },
	}, rollbacks
}

func TestBeforeASafeWrite(t *testing.T) {
	change := func(r *rig) Write {
		const deployment = `{metadata: {name: api, namespace: default}, spec: {template: {spec: {containers: [{image: "app:%d"}]}}}}`
		return Write{SentBefore: r.tree(fmt.Sprintf(deployment, 1)), Sent: r.tree(fmt.Sprintf(deployment, 2))}
	}
	withRig(t, "every missing permission is named, and nothing is written", func(t *testing.T, r *rig) {
		safe, _ := r.guarded(`"delete"`, `"configmaps"`)
		safe.Canary = true
		err := r.run(safe.BeforeWrite, change(r))
		require.ErrorContains(t, err, "delete deployments.apps in namespace default\n  get configmaps in namespace default\n  patch configmaps in")
		for _, write := range r.Writes() {
			assert.Equal(t, "selfsubjectaccessreviews", write.Resource)
		}
	})
	withRig(t, "a preview announces the canary without a request", func(t *testing.T, r *rig) {
		safe, write := &Safe{Canary: true, Steps: []CanaryStep{{10, time.Minute}, {50, time.Hour}}}, change(r)
		write.Preview = true
		require.NoError(t, r.run(safe.BeforeWrite, write))
		write.Sent = write.SentBefore
		require.NoError(t, r.run(safe.BeforeWrite, write))
		require.Len(t, r.lines, 1)
		assert.Contains(t, r.lines[0], "with about 10% of the pods for 1m0s, then about 50% of the pods for 1h0m0s.")
		assert.Empty(t, r.Requests())
	})
	withRig(t, "what a killed update left goes, and nothing else", func(t *testing.T, r *rig) {
		safe, _ := r.guarded()
		r.put("deployments", `metadata: {name: api-canary, uid: a, labels: {servicedeploy/release: record}}`)
		r.put("jobs", `metadata: {name: api-check-1, uid: b, labels: {servicedeploy/release: record}}`)
		r.put("jobs", `metadata: {name: web-check-1, uid: c, labels: {servicedeploy/release: another}}`)
		require.NoError(t, r.run(safe.BeforeWrite, Write{Sent: change(r).Sent}))
		var deleted []string
		for _, request := range r.Requests("delete") {
			deleted = append(deleted, request.Name)
		}
		assert.Equal(t, []string{"api-canary", "api-check-1"}, deleted)
	})
}

func TestRollback(t *testing.T) {
	const service = `{metadata: {name: api, annotations: {a: b}}, spec: {selector: {app: api}, ports: [{name: http, port: %d, targetPort: %[1]d}]}}`
	// fail lets version 1 pass if it is asked to, and then fails version 2.
	fail := func(r *rig, passes bool, verdict error) (rollbacks int, err error) {
		safe, count := r.guarded()
		r.put("services", fmt.Sprintf(service, 3000))
		w := api()
		w.Spec.Template = r.serve("1").Spec.Template
		if safe.prepared = true; passes {
			require.NoError(r.t, safe.Judge(r.t.Context(), r.Session, w, Rollout{Services: []string{"api"}}))
		}
		r.serve("2")
		r.put("services", fmt.Sprintf(service, 4000))
		err = safe.OnFailure(r.t.Context(), r.Session, w, verdict)
		require.ErrorIs(r.t, err, verdict)
		return *count, err
	}
	image := func(r *rig) any {
		return r.field("deployments", "api", "spec.template.spec.containers").([]any)[0].(Tree)["image"]
	}

	withRig(t, "it restores the pods and the ports", func(t *testing.T, r *rig) {
		rollbacks, err := fail(r, true, &check.Error{})
		require.ErrorContains(t, err, "Rolled back to the last release that passed")
		assert.Equal(t, 1, rollbacks)
		assert.Equal(t, "app:1", image(r))
		assert.Equal(t, "[map[name:http port:3000 targetPort:3000] map[name:http-4000 port:4000 targetPort:3000]]", fmt.Sprint(r.field("services", "api", "spec.ports")))
	})
	withRig(t, "the next gate puts back what the stack still has", func(t *testing.T, r *rig) {
		_, _ = fail(r, true, &check.Error{})
		safe, _ := r.guarded()
		w := api()
		w.Spec.Template.Labels, w.Spec.Template.Spec.Containers = stored.Selector("api"), []corev1.Container{{Name: "api", Image: "app:2"}}
		var err error
		safe.AppliedService, err = decode[corev1.Service](r.tree(fmt.Sprintf(service, 4000)))
		require.NoError(t, err)
		require.NoError(t, safe.Judge(t.Context(), r.Session, w, Rollout{}))
		assert.Equal(t, "app:2", image(r))
		assert.Len(t, r.field("services", "api", "spec.ports"), 1)
		assert.Equal(t, Tree{"a": "b"}, r.field("services", "api", "metadata.annotations"))
		assert.Contains(t, r.field("configmaps", "api-release", "metadata.annotations.servicedeploy/passed"), "api-2")
	})
	withRig(t, "a first deployment stays", func(t *testing.T, r *rig) {
		rollbacks, err := fail(r, false, &rollout.Error{Problem: rollout.Problem{Reason: rollout.ReasonCrashLoop}})
		require.ErrorContains(t, err, "Nothing was rolled back")
		assert.Zero(t, rollbacks)
		assert.Equal(t, "app:2", image(r))
	})
	for _, reason := range []rollout.Reason{rollout.ReasonCanceled, rollout.ReasonSuperseded, rollout.ReasonAPIError} {
		withRig(t, string(reason)+" says nothing about the release", func(t *testing.T, r *rig) {
			rollbacks, _ := fail(r, true, &rollout.Error{Problem: rollout.Problem{Reason: reason}})
			assert.Zero(t, rollbacks)
			assert.Equal(t, "app:2", image(r))
		})
	}
}
