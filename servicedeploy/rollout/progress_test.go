package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// warnings runs a wait to its timeout.
func (s *server) warnings(t *testing.T, opts Options) (lines []string) {
	t.Helper()
	opts.OnWarning = func(line string) { lines = append(lines, line) }
	_ = requireReason(t, Wait(t.Context(), s.Config(), web, opts), ReasonTimeout)
	return lines
}

func TestALastingProblemIsWarnedOfOnce(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, pendingPod)
		assert.Empty(t, s.warnings(t, Options{Timeout: 19 * time.Second}))
		assert.Equal(t, []string{"Deployment shop/web is not ready after 20s, still waiting: Unschedulable: no room (pod web-new-a)"},
			s.warnings(t, Options{}))
	})
}

func TestWarningsAreBounded(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, pendingPod)
		for minute := range 8 {
			time.AfterFunc(time.Duration(minute+1)*time.Minute,
				func() { s.deploy(t, strings.Replace(pendingPod, "no room", fmt.Sprint(minute, " nodes"), 1)) })
		}
		assert.Len(t, s.warnings(t, Options{}), maxWarnings)
	})
}

func TestAWarningMasksWhatAProbePrinted(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, `{spec: {containers: [{name: app, envFrom: [{secretRef: {name: db}}],
			readinessProbe: {exec: {command: [check]}, initialDelaySeconds: 60}}]},
			status: {conditions: [], containerStatuses: [{name: app, state: {running: {startedAt: "2026-01-01T12:00:00Z"}}}]}}`)
		s.warn("a", "Unhealthy", "Readiness probe failed: login hunter2")
		const cause = "still waiting: ProbeFailing: the container has not passed its readiness probe: command check"
		assert.Equal(t, []string{"Deployment shop/web is not ready after 1m20s, " + cause + " (pod web-new-a, container app)"},
			s.warnings(t, Options{}), "the Secret cannot be read, and the probe's delay does not count")

		s.Put("secrets", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string][]byte{"password": []byte("hunter2")}})
		want := "Deployment shop/web is not ready after 20s, " + cause + ": login [secret] (pod web-new-a, container app)"
		assert.Equal(t, []string{want}, s.warnings(t, Options{}))
	})
}
