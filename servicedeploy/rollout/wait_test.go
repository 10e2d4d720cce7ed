package rollout

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

const (
	readyPod   = `{}`
	noProbePod = `{spec: {containers: [{name: app}]}}`
	pendingPod = `{status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no room}],
		containerStatuses: []}}`
	loopStatus = `status: {containerStatuses: [{name: app, restartCount: 2, state: {terminated: {exitCode: 3, message: "bye hunter2"}}}]}`
)

var web = Target{Kind: KindDeployment, Namespace: "shop", Name: "web"}

// deploy stores the base Deployment of the fixtures, with a patch on its pod.
func (s *server) deploy(t *testing.T, podPatch string) {
	t.Helper()
	var patch tree
	require.NoError(t, yaml.Unmarshal([]byte(podPatch), &patch))
	snapshot := loadFixture(t, "testdata/deployment.yaml").snapshot(t, step{Pods: []tree{patch}})
	s.Put("pods", &snapshot.Pods[0])
	s.Put("replicasets", &snapshot.ReplicaSets[0])
	s.Put("deployments", snapshot.Workload)
}

// begin starts a wait, and returns once it is idle.
func (s *server) begin(ctx context.Context, target Target, opts Options) <-chan error {
	done := make(chan error, 1)
	go func() { done <- Wait(ctx, s.Config(), target, opts) }()
	synctest.Wait()
	return done
}

func requireReason(t *testing.T, err error, want Reason) *Error {
	t.Helper()
	var report *Error
	require.ErrorAs(t, err, &report)
	require.Equal(t, want, report.Reason, "%v", err)
	return report
}

func TestVerdictFollowsTheChangeAndProgressDoesNotRepeat(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, pendingPod)
		var progress []string
		done := s.begin(t.Context(), web, Options{OnProgress: func(line string) { progress = append(progress, line) }})
		s.deploy(t, pendingPod)
		time.Sleep(5*time.Minute + 30*time.Second)
		changed := time.Now()
		s.deploy(t, readyPod)
		require.NoError(t, <-done)
		assert.Equal(t, changed, time.Now())
		assert.Equal(t, []string{"0 of 1 pods ready; Unschedulable (no room)"}, progress)
		assert.Equal(t, 2, s.count(func(r clustertest.Request) bool { return r.Resource == "pods" && r.Query.Has("labelSelector") }),
			"pods are listed to begin and to confirm")
	})
}

func TestGraceEndsWithoutAnyChange(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, `{status: {containerStatuses: [{name: app, state: {waiting: {reason: CreateContainerConfigError}}}]}}`)
		_ = requireReason(t, Wait(t.Context(), s.Config(), web, Options{}), ReasonContainerConfig)
		assert.Equal(t, waitopts.DefaultGrace, time.Since(epoch))
	})
}

// passDeadline gives the Deployment a progress deadline that passed at a certain time.
func (s *server) passDeadline(t *testing.T, at time.Time) {
	t.Helper()
	var d appsv1.Deployment
	require.True(t, s.Load("deployments", "shop", "web", &d))
	d.Status.Conditions = []appsv1.DeploymentCondition{{
		Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: string(ReasonProgressDeadline),
		Message: `ReplicaSet "web-new" has timed out progressing.`, LastUpdateTime: metav1.NewTime(at),
	}}
	s.Put("deployments", &d)
}

func TestAProgressDeadlineFromBeforeTheWait(t *testing.T) {
	for name, c := range map[string]struct {
		pod    string
		opts   Options
		reason Reason
	}{
		"the pod is starting": {pod: `{status: {containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}}`},
		"the cause is unfixed": {
			pod:    `{status: {containerStatuses: [{name: app, state: {waiting: {reason: CreateContainerConfigError}}}]}}`,
			reason: ReasonContainerConfig,
		},
		"nothing has changed":   {pod: pendingPod, reason: ReasonProgressDeadline},
		"it heals in the grace": {pod: pendingPod, opts: Options{Grace: 2 * time.Hour, Timeout: 3 * time.Hour}},
		"there is no timeout":   {pod: pendingPod, opts: Options{Timeout: None}},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server) {
				s.deploy(t, c.pod)
				// It passed within the second in which the wait begins.
				s.passDeadline(t, epoch)
				var progress string
				c.opts.OnProgress = func(line string) { progress += line }
				done := s.begin(t.Context(), web, c.opts)
				time.Sleep(5 * time.Minute)
				s.deploy(t, readyPod)
				if err := <-done; c.reason == "" {
					require.NoError(t, err)
				} else {
					_ = requireReason(t, err, c.reason)
				}
				assert.NotContains(t, progress, string(ReasonProgressDeadline), "the status line shows the cause")
			})
		})
	}
}

func TestAProgressDeadlineDuringTheWait(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, pendingPod)
		done := s.begin(t.Context(), web, Options{Grace: time.Hour})
		time.Sleep(time.Minute)
		s.passDeadline(t, time.Now())
		assert.Contains(t, requireReason(t, <-done, ReasonProgressDeadline).Message, "timed out progressing; Unschedulable: no room")
	})
}

func TestSettleUsesTheClustersClock(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, noProbePod)
		time.Sleep(time.Hour)
		s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
			return false
		})
		require.NoError(t, Wait(t.Context(), s.Config(), web, Options{Settle: time.Minute}))
		assert.Equal(t, time.Hour+time.Minute-time.Second, time.Since(epoch))
	})
}

func TestAHungWatchGivesNoFalseGreen(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, noProbePod)
		s.Intercept(func(w http.ResponseWriter, r *http.Request) bool { return isWatch(r) && clustertest.Hang(w, r) })
		done := s.begin(t.Context(), web, Options{})
		s.deploy(t, `{`+loopStatus+`}`)
		_ = requireReason(t, <-done, ReasonCrashLoop)
	})
}

func TestAnEndedLogOutweighsAReadyStatus(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, noProbePod)
		s.Intercept(clustertest.Refuse(http.StatusOK, "/log"))
		done := s.begin(t.Context(), web, Options{})
		time.Sleep(2*time.Minute - time.Second)
		require.Empty(t, done)
		require.NoError(t, <-done, "a status that stays ready wins in the end")
	})
}

// These delays are those of a node that is short of CPU.
func TestABusyKubeletDoesNotPassAnExitedContainer(t *testing.T) {
	for name, c := range map[string]struct{ waitBegins, logOpens, logEnds, statusFollows time.Duration }{
		"the log is slow to open":            {logOpens: 8 * time.Second, statusFollows: 15 * time.Second},
		"the log is of a later run":          {waitBegins: 4 * time.Second, logEnds: 3 * time.Second, statusFollows: 10 * time.Second},
		"the status lags behind the log":     {statusFollows: time.Minute},
		"the status lags as the wait begins": {waitBegins: time.Minute, statusFollows: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server) {
				s.deploy(t, noProbePod)
				s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
					if !r.URL.Query().Has("follow") {
						return false
					}
					time.Sleep(c.logOpens)
					_ = http.NewResponseController(w).Flush()
					time.Sleep(c.logEnds)
					return true
				})
				time.Sleep(c.waitBegins)
				done := s.begin(t.Context(), web, Options{})
				time.Sleep(c.statusFollows)
				s.deploy(t, `{`+loopStatus+`}`)
				_ = requireReason(t, <-done, ReasonCrashLoop)
			})
		})
	}
}

func TestALateWaitFollowsTheLogForTheSettleTime(t *testing.T) {
	for _, c := range []struct{ waitBegins, settle, takes time.Duration }{
		{waitBegins: time.Minute, settle: 2 * time.Second, takes: 2 * time.Second},
		{waitBegins: time.Minute, settle: 30 * time.Second, takes: 5 * time.Second},
		{waitBegins: time.Hour, settle: 2 * time.Second},
	} {
		withServer(t, func(t *testing.T, s *server) {
			s.deploy(t, noProbePod)
			time.Sleep(c.waitBegins)
			require.NoError(t, Wait(t.Context(), s.Config(), web, Options{Settle: c.settle}))
			assert.Equal(t, c.waitBegins+c.takes, time.Since(epoch))
		})
	}
}

func TestAnUnreadableLogLeavesItToTheStatus(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, noProbePod)
		s.Intercept(clustertest.Refuse(http.StatusForbidden, "/log"))
		require.NoError(t, Wait(t.Context(), s.Config(), web, Options{}))
		assert.Equal(t, waitopts.DefaultSettle-time.Second, time.Since(epoch))
	})
}

func TestTimeoutAndCancelWithHangingRequests(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, pendingPod)
		done := s.begin(t.Context(), web, Options{})
		s.Intercept(clustertest.Hang)
		err := <-done
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "not ready after 10m0s; Unschedulable: no room", requireReason(t, err, ReasonTimeout).Message)
		assert.ErrorContains(t, err, "no answer within 15s")
		assert.Equal(t, waitopts.DefaultTimeout, time.Since(epoch))

		ctx, cancel := context.WithCancel(t.Context())
		done = s.begin(ctx, web, Options{Timeout: None})
		time.Sleep(time.Hour)
		cancel()
		err = <-done
		_ = requireReason(t, err, ReasonCanceled)
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, waitopts.DefaultTimeout+time.Hour, time.Since(epoch))
	})
}

func TestChangesMissedByAnExpiredWatchAreListed(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, pendingPod)
		s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if isWatch(r) {
				_, _ = io.WriteString(w, `{"type":"ERROR","object":{"code":410}}`)
			}
			return isWatch(r)
		})
		done := s.begin(t.Context(), web, Options{})
		s.deploy(t, readyPod)
		require.NoError(t, <-done)
	})
}

func TestRetryAfterIsHonored(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, readyPod)
		s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		})
		done := s.begin(t.Context(), web, Options{})
		s.Intercept(nil)
		require.NoError(t, <-done)
		assert.Equal(t, 7*time.Second, time.Since(epoch))
	})
}

func TestDeniedFailsAtOnce(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, readyPod)
		s.Intercept(clustertest.Refuse(http.StatusForbidden, "/replicasets"))
		err := Wait(t.Context(), s.Config(), web, Options{})
		assert.Contains(t, requireReason(t, err, ReasonAccessDenied).Message,
			"missing permission to list replicasets.apps in namespace shop")
		assert.True(t, apierrors.IsForbidden(err))
		assert.Zero(t, time.Since(epoch))
	})
}

func TestAnUntrustedCertificateFailsAtOnce(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	err := Wait(t.Context(), &rest.Config{Host: untrusted.URL}, web, Options{Timeout: time.Minute})
	assert.Contains(t, requireReason(t, err, ReasonAPIError).Message, "certificate")
}

func TestNoGoroutineOutlivesAWaitOverHTTP2(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hanging := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, 2, r.ProtoMajor)
		cancel()
		clustertest.Hang(w, r)
	}))
	hanging.EnableHTTP2, hanging.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	hanging.StartTLS()
	defer hanging.Close()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	config := &rest.Config{Host: hanging.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	require.ErrorIs(t, Wait(ctx, config, web, Options{}), context.Canceled)
}

func TestAJobDeletedOnCompletionHasSucceeded(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "job"}}
		job.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"job": "web"}}
		s.Put("jobs", job)
		done := s.begin(t.Context(), Target{Kind: KindJob, Namespace: "shop", Name: "web"}, Options{})
		job = job.DeepCopy()
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		s.Remove("jobs", job)
		require.NoError(t, <-done)
	})
}

func TestWaitsShareWatches(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, pendingPod)
		waiter, err := NewWaiter(s.Config())
		require.NoError(t, err)
		var waits sync.WaitGroup
		for range 100 {
			waits.Go(func() { assert.NoError(t, waiter.Wait(t.Context(), web, Options{})) })
		}
		// One wait that ends early must not take the watches with it.
		_ = requireReason(t, waiter.Wait(t.Context(), web, Options{Timeout: time.Second}), ReasonTimeout)
		s.deploy(t, readyPod)
		waits.Wait()
		assert.Len(t, s.Requests("watch"), 5)
		assert.Equal(t, time.Second, time.Since(epoch), "nothing is throttled")
		require.NoError(t, waiter.Wait(t.Context(), web, Options{}), "an idle Waiter can be used again")
	})
}

func TestLogsAreStreamedMasked(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.SetLogs("one hunter2\n" + strings.Repeat("x", 40<<10) + "\n\x1b[31mthree\nhalf a line hun")
		s.deploy(t, noProbePod)
		var lines []string
		require.NoError(t, Wait(t.Context(), s.Config(), web, Options{
			Mask: []string{"hunter2"},
			OnLog: func(pod, container, line string) {
				lines = append(lines, fmt.Sprintf("%s/%s %.12s", pod, container, line))
			},
		}))
		assert.Equal(t, []string{"web-new-a/app one [secret]", "web-new-a/app xxxxxxxxxxxx", "web-new-a/app three"}, lines)
	})
}

func TestBadWaiters(t *testing.T) {
	assert.ErrorContains(t, Wait(t.Context(), nil, web, Options{}), "names no cluster")
	assert.ErrorContains(t, WaitForCondition(t.Context(), &rest.Config{}, Condition{}, Options{}), "names no cluster")
	assert.ErrorContains(t, new(Waiter).Wait(t.Context(), web, Options{}), "NewWaiter")
	assert.ErrorContains(t, new(Waiter).Wait(t.Context(), Target{}, Options{}), "Target.Kind")
	_, err := NewWaiter(&rest.Config{Host: "cluster.invalid", TLSClientConfig: rest.TLSClientConfig{CAFile: "testdata/absent"}})
	assert.ErrorContains(t, err, "testdata/absent")
}
