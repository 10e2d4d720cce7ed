package suspend

import (
	"context"
	"errors"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

var api = Workload{Kind: Deployment, Namespace: "shop", Name: "api"}

// start returns a client for which every rollout is ready.
func start(t *testing.T, replicas map[string]int32) (*Client, *FakeCluster) {
	t.Helper()
	cluster := StartFakeCluster(replicas)
	t.Cleanup(cluster.Close)
	client, err := NewClient(&rest.Config{Host: cluster.URL})
	require.NoError(t, err)
	client.pollInterval = time.Millisecond
	client.waitForRollout = func(context.Context, rollout.Target, rollout.Options) error { return nil }
	return client, cluster
}

func replyList[T any](w http.ResponseWriter, items ...T) bool {
	reply(w, http.StatusOK, map[string]any{"kind": "List", "items": items})
	return true
}

func TestBadInputMakesNoRequest(t *testing.T) {
	client, cluster := start(t, nil)
	cluster.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		t.Errorf("unexpected request for %s", r.URL)
		return true
	}

	_, err := client.Suspend(t.Context(), Workload{Kind: "DaemonSet", Name: "deploy/api"},
		Options{Timeout: -1, FallbackReplicas: -1, ToleratedRestarts: -2})
	for _, want := range []string{
		"namespace is empty", `kind "DaemonSet"`, `"deploy/api" is not`, "Timeout", "FallbackReplicas", "ToleratedRestarts",
	} {
		assert.ErrorContains(t, err, want)
	}
	_, err = client.SuspendAll(t.Context(), "Shop", " ", Options{})
	assert.ErrorContains(t, err, `"Shop" is not`)
	assert.ErrorContains(t, err, "selector is empty")
	_, err = client.ResumeAll(t.Context(), "shop", "a in b", Options{})
	assert.ErrorContains(t, err, "malformed")
	_, err = new(Client).Resume(t.Context(), api, Options{})
	assert.ErrorContains(t, err, "NewClient")
	_, err = NewClient(nil)
	assert.ErrorContains(t, err, "config is nil")
}

func TestMissingWorkload(t *testing.T) {
	client, _ := start(t, nil)

	result, err := client.Suspend(t.Context(), api, Options{})
	require.NoError(t, err)
	assert.Equal(t, Result{Workload: api, Suspended: true}, result)
	results, err := client.SuspendAll(t.Context(), "shop", "a=b", Options{})
	require.NoError(t, err)
	assert.Empty(t, results)

	_, err = client.Resume(t.Context(), api, Options{})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
	_, err = client.ResumeAll(t.Context(), "shop", "a=b", Options{})
	assert.ErrorContains(t, err, `no workload in namespace shop matches "a=b"`)
}

func TestAProxys404IsNotASuspendedWorkload(t *testing.T) {
	client, cluster := start(t, nil)
	cluster.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		http.NotFound(w, r)
		return true
	}
	result, err := client.Suspend(t.Context(), api, Options{})
	require.Error(t, err)
	assert.False(t, result.Suspended)
}

func TestAConflictIsPlannedAnew(t *testing.T) {
	client, cluster := start(t, map[string]int32{"api": 2})
	cluster.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if o := cluster.deployments["api"]; r.Method == http.MethodPatch && o.Spec.Replicas < 5 {
			scale(o, o.Spec.Replicas+1)
		}
		return false
	}
	result, err := client.Suspend(t.Context(), api, Options{})
	require.NoError(t, err)
	assert.Equal(t, Result{Workload: api, Changed: true, Suspended: true, Replicas: 5}, result)
}

func TestEndlessConflictsEndWithTheTimeout(t *testing.T) {
	client, cluster := start(t, map[string]int32{"api": 2})
	cluster.intercept = func(http.ResponseWriter, *http.Request) bool {
		scale(cluster.deployments["api"], 2)
		return false
	}
	_, err := client.Suspend(t.Context(), api, Options{Timeout: 50 * time.Millisecond})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestConcurrentCallersWriteOnce(t *testing.T) {
	client, _ := start(t, map[string]int32{"api": 4})
	for _, call := range []func(context.Context, Workload, Options) (Result, error){client.Suspend, client.Resume} {
		var writes atomic.Int32
		var callers sync.WaitGroup
		for range 16 {
			callers.Go(func() {
				result, err := call(t.Context(), api, Options{})
				assert.NoError(t, err)
				assert.EqualValues(t, 4, result.Replicas)
				if result.Changed {
					writes.Add(1)
				}
			})
		}
		callers.Wait()
		assert.EqualValues(t, 1, writes.Load())
	}
}

func TestSuspendWaitsForControllersThenPods(t *testing.T) {
	client, cluster := start(t, map[string]int32{"api": 1})
	set := scalable(1)
	set.Metadata.UID, set.Metadata.OwnerReferences, set.Metadata.Generation = "set", ownedBy("workload"), 2
	var setLists, podLists int
	cluster.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		switch path.Base(r.URL.Path) {
		case "replicasets":
			switch setLists++; setLists {
			case 2:
				set.Spec.Replicas = 0
			case 3:
				set.Status.ObservedGeneration = 2
			}
			return replyList(w, set)
		case "pods":
			assert.GreaterOrEqual(t, setLists, 3, "pods were listed while the ReplicaSet could still add one")
			switch podLists++; podLists {
			case 1:
				refuse(w, apierrors.NewServiceUnavailable("restarting"))
				return true
			case 2:
				return replyList(w, pod("api-1", terminating, func(p *corev1.Pod) { p.OwnerReferences = ownedBy("set") }))
			}
		}
		return false
	}
	var progress []string
	_, err := client.Suspend(t.Context(), api, Options{OnProgress: func(_ Workload, line string) { progress = append(progress, line) }})
	require.NoError(t, err)
	assert.Equal(t, []string{"its controller has not acted on the change", "waiting for pod api-1 to be gone"}, progress)
	cluster.Close()
	assert.Equal(t, 3, podLists)
}

func TestSuspendFailsWhenItCannotSeePods(t *testing.T) {
	client, cluster := start(t, map[string]int32{"api": 1})
	cluster.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		isPods := path.Base(r.URL.Path) == "pods"
		if isPods {
			refuse(w, apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("no role")))
		}
		return isPods
	}
	result, err := client.Suspend(t.Context(), api, Options{})
	assert.ErrorContains(t, err, "suspend Deployment shop/api: missing permission to list pods in namespace shop: pods is forbidden")
	assert.True(t, result.Changed)
}

func TestAnUnfinishedWaitSaysWhatIsLeft(t *testing.T) {
	client, cluster := start(t, nil)
	running := cronJob(true, true)
	running.Status.Active = []corev1.ObjectReference{{Name: "report-1"}}
	cluster.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		reply(w, http.StatusOK, running)
		return true
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := client.Suspend(ctx, Workload{CronJob, "shop", "report"}, Options{OnProgress: func(Workload, string) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, "Job report-1 is still running")
}

func TestAResumeDuringSuspend(t *testing.T) {
	client, cluster := start(t, map[string]int32{"api": 1})
	cluster.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			scale(cluster.deployments["api"], 1)
		}
		return false
	}
	_, err := client.Suspend(t.Context(), api, Options{})
	assert.ErrorIs(t, err, ErrReversed)
}

func TestASuspendDuringResume(t *testing.T) {
	client, _ := start(t, map[string]int32{"api": 1})
	client.waitForRollout = func(context.Context, rollout.Target, rollout.Options) error {
		_, err := client.Suspend(t.Context(), api, Options{})
		assert.NoError(t, err)
		return errors.New("a container exited")
	}
	_, err := client.Resume(t.Context(), api, Options{})
	assert.ErrorIs(t, err, ErrReversed)
}

func TestReadyAtZeroIsNotResumed(t *testing.T) {
	client, _ := start(t, map[string]int32{"api": 1})
	client.waitForRollout = func(context.Context, rollout.Target, rollout.Options) error {
		_, err := client.Suspend(t.Context(), api, Options{NoWait: true})
		return err
	}
	_, err := client.Resume(t.Context(), api, Options{})
	assert.ErrorIs(t, err, ErrReversed)
}

func TestResumeAllWritesFirstAndGoesOnAfterAFailure(t *testing.T) {
	client, cluster := start(t, map[string]int32{"api": 2, "db": 1, "web": 3})
	_, err := client.SuspendAll(t.Context(), "shop", "a=b", Options{})
	require.NoError(t, err)
	cluster.mu.Lock()
	cluster.deployments["db"].Metadata.Annotations = nil
	cluster.mu.Unlock()

	crash := errors.New("crash loop")
	client.waitForRollout = func(_ context.Context, target rollout.Target, options rollout.Options) error {
		cluster.mu.Lock()
		defer cluster.mu.Unlock()
		assert.EqualValues(t, 3, cluster.deployments["web"].Spec.Replicas)
		assert.Equal(t, 4, options.ToleratedRestarts)
		return map[string]error{"api": crash}[target.Name]
	}
	results, err := client.ResumeAll(t.Context(), "shop", "a=b", Options{ToleratedRestarts: 4})
	assert.ErrorIs(t, err, crash)
	assert.ErrorIs(t, err, ErrNoSavedCount)
	assert.Regexp(t, `^resume Deployment shop/api: crash loop\nresume Deployment shop/db: [^\n]*$`, err.Error())
	assert.Equal(t, []Result{
		{Workload: api, Changed: true, Replicas: 2},
		{Workload: Workload{Deployment, "shop", "db"}, Suspended: true},
		{Workload: Workload{Deployment, "shop", "web"}, Changed: true, Replicas: 3},
	}, results)
}
