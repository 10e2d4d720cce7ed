package rollout

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/podlog"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

const podWithSecret = `{spec: {containers: [{name: app, envFrom: [{secretRef: {name: db}}]}]}, ` + loopStatus + `}`

func (s *server) warn(uid types.UID, reason, message string) {
	s.Put("events", &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: reason + string(uid), UID: types.UID(reason) + uid},
		InvolvedObject: corev1.ObjectReference{Name: "web-new-" + string(uid), UID: uid, FieldPath: "spec.containers{app}"},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message,
	})
}

func TestReport(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.SetLogs("starting\n\x1b[31mlogin hunter2 refused\x1b[0m\r\n")
		s.deploy(t, podWithSecret)
		s.Put("secrets", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string][]byte{"password": []byte("hunter2")}})
		s.warn("a", "Unhealthy", "Liveness probe failed: hunter2")
		s.warn("a", "BackOff", "Back-off restarting failed container")
		s.warn("b", "FailedMount", "about another pod")
		assert.EqualError(t, Wait(t.Context(), s.Config(), web, Options{}),
			`Deployment shop/web: CrashLoopBackOff: the container keeps exiting: bye [secret]
  pod web-new-a, container app, exit code 3, restarts 2
  state: 0 of 1 pods ready
  last output:
    | starting
    | login [secret] refused
  events:
    Unhealthy: Liveness probe failed: [secret]
  look further: kubectl -n shop logs web-new-a -c app`)
	})
}

func TestOutputIsWithheldWhenASecretCannotBeRead(t *testing.T) {
	for name, fault := range map[string]clustertest.Interceptor{
		"deleted":   nil,
		"forbidden": clustertest.Refuse(http.StatusForbidden, "/secrets/db"),
		"hanging": func(w http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(r.URL.Path, "secrets") && clustertest.Hang(w, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server) {
				s.SetLogs("hunter2\n")
				s.Intercept(fault)
				s.deploy(t, podWithSecret)
				s.warn("a", "Unhealthy", "Liveness probe failed: hunter2")
				s.warn("a", "FailedMount", "slow disk")
				var streamed string
				err := Wait(t.Context(), s.Config(), web, Options{OnLog: func(_, _, line string) { streamed += line }})
				assert.ElementsMatch(t, []string{"Unhealthy", "FailedMount: slow disk"}, requireReason(t, err, ReasonCrashLoop).Events)
				assert.ErrorContains(t, err, "output is withheld")
				assert.NotContains(t, err.Error()+streamed, "hunter2")
				assert.LessOrEqual(t, time.Since(epoch), time.Second+failureBudget)
			})
		})
	}
}

func TestOutputIsWithheldWhenASecretWasRecreated(t *testing.T) {
	for age, withheld := range map[time.Duration]bool{time.Hour: false, time.Minute: false, time.Second: true} {
		withServer(t, func(t *testing.T, s *server) {
			s.SetLogs("login hunter2\n")
			s.deploy(t, `{spec: {containers: [{name: app, envFrom: [{secretRef: {name: db}}]}]}, status: {containerStatuses: [
				{name: app, restartCount: 2, state: {terminated: {exitCode: 3, startedAt: "2026-01-01T11:59:00Z"}}}]}}`)
			s.Put("secrets", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db", CreationTimestamp: metav1.NewTime(epoch.Add(-age))}})
			for _, known := range []map[string][]string{nil, {"db": {"the new value"}}} {
				err := Wait(t.Context(), s.Config(), web, Options{KnownSecrets: known})
				assert.Equal(t, withheld, len(requireReason(t, err, ReasonCrashLoop).Logs) == 0, "created %s ago: %v", age, err)
			}
		})
	}
}

func TestAKnownSecretThatWasEditedIsStillMasked(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.SetLogs("login hunter2\n")
		s.deploy(t, podWithSecret)
		s.Put("secrets", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string][]byte{"password": []byte("hunter2")}})
		err := Wait(t.Context(), s.Config(), web, Options{KnownSecrets: map[string][]string{"db": {"outdated"}}})
		assert.Equal(t, []string{"login [secret]"}, requireReason(t, err, ReasonCrashLoop).Logs)
	})
}

func TestKnownSecretsNeedNotBeReadable(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.Intercept(clustertest.Refuse(http.StatusForbidden, "/secrets/db"))
		s.SetLogs(strings.Repeat("filler\n", 100) + "hunter2 " + strings.Repeat("y", 9000) + "\n")
		s.deploy(t, podWithSecret)
		err := Wait(t.Context(), s.Config(), web, Options{KnownSecrets: map[string][]string{"db": {"hunter2"}}})
		logs := requireReason(t, err, ReasonCrashLoop).Logs
		if assert.Len(t, logs, podlog.TailLines) {
			assert.Regexp(t, `^\[secret\] y+…y+$`, logs[podlog.TailLines-1])
			assert.Len(t, []rune(logs[podlog.TailLines-1]), maxLogLine)
		}
	})
}

func TestTheFinalLinesFollowLongOnes(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		// The middle of a long line is dropped inside some copy of the value.
		const value = "ZQKWXLPRTYVBNGHJM"
		s.SetLogs(strings.Repeat("x", 1<<20) + "\nfirst " + strings.Repeat(value, 20_000) + " last\npanic: no database")
		s.deploy(t, `{`+loopStatus+`}`)
		logs := requireReason(t, Wait(t.Context(), s.Config(), web, Options{Mask: []string{value}}), ReasonCrashLoop).Logs
		require.Len(t, logs, 3)
		assert.Equal(t, []string{"first [secret]…[secret] last", "panic: no database"}, logs[1:])
	})
}

func TestProgressLeavesOutWhatAProbePrinted(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, `{status: {conditions: [], containerStatuses: [{name: app, state: {running: {}}}]}}`)
		var last string
		done := s.begin(t.Context(), web, Options{OnProgress: func(line string) { last = line }})
		s.warn("a", "Unhealthy", "Readiness probe failed: hunter2")
		assert.Equal(t, "app", requireReason(t, <-done, ReasonTimeout).Container)
		assert.Equal(t, "0 of 1 pods ready; ProbeFailing in app (Readiness probe failed)", last)
	})
}

func TestOrdinaryValuesInASecretLeaveTheReportReadable(t *testing.T) {
	opts := Options{Grace: time.Hour, KnownSecrets: map[string][]string{"db": {"0", "1", "localhost", "ready", "container", "hunter2"}}}
	withServer(t, func(t *testing.T, s *server) {
		const message = `pull "localhost:5000/app:1": Head "https://localhost:5000/v2/app/manifests/1": try 1 with `
		s.deploy(t, `{spec: {containers: [{name: app, image: "localhost:5000/app:1"}]},
			status: {containerStatuses: [{name: app, state: {waiting: {reason: ErrImagePull, message: '`+message+`hunter2'}}}]}}`)
		var progress string
		opts.OnProgress = func(line string) { progress = line }
		report := requireReason(t, Wait(t.Context(), s.Config(), web, opts), ReasonTimeout)
		assert.Equal(t, "not ready after 10m0s; ErrImagePull: "+message+"[secret]", report.Message)
		assert.Equal(t, "0 of 1 pods ready; ErrImagePull in app ("+message+"[secret])", progress)

		s.SetLogs("DEBUG=0 on 10.0.0.1 after 100 ms\n")
		s.deploy(t, podWithSecret)
		report = requireReason(t, Wait(t.Context(), s.Config(), web, opts), ReasonCrashLoop)
		assert.Equal(t, "the container keeps exiting: bye [secret]", report.Message)
		assert.Equal(t, []string{"DEBUG=[secret] on 10.0.0.1 after 100 ms"}, report.Logs)
	})
}

func TestAnAPIErrorMasksOnlyWhatTheServerSaid(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusForbidden)
			_, _ = w.Write([]byte(`{"kind": "Status", "apiVersion": "v1", "status": "Failure",
				"code": 403, "message": "not with hunter2"}`))
			return true
		})
		err := Wait(t.Context(), s.Config(), web, Options{Mask: []string{"hunter2", "permission"}})
		assert.Equal(t, "missing permission to list deployments.apps in namespace shop: not with [secret]",
			requireReason(t, err, ReasonAccessDenied).Message)
	})
}

func TestAnInterruptedWaitSaysWhatItWasWaitingFor(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, `{spec: {containers: [{name: app, envFrom: [{secretRef: {name: db}}]}]},
			status: {containerStatuses: [{name: app, state: {terminated: {exitCode: 3, message: hunter2}}}]}}`)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(12*time.Second, cancel)
		assert.EqualError(t, Wait(ctx, s.Config(), web, Options{}),
			`Deployment shop/web: Canceled: the wait was interrupted after 12s, which stops nothing in the cluster; `+
				`Exited: the container exited
  pod web-new-a, container app, exit code 3
  state: 0 of 1 pods ready
  look further: kubectl -n shop logs web-new-a -c app`)
	})
}

func TestKubectlQuotes(t *testing.T) {
	assert.Equal(t, `kubectl describe 'role/it'\''s $(x); y'`, kubectl("", "describe", "role/it's $(x); y"))
}
