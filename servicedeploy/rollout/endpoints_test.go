package rollout

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

const justReadyPod = `{status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T12:00:00Z"}]}}`

var servedWeb = Target{Kind: KindDeployment, Namespace: "shop", Name: "web", Services: []string{"web", "admin"}}

func (s *server) route(service string, pod types.UID, ready bool) {
	s.Put("endpointslices", &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service},
			ManagedFields: []metav1.ManagedFieldsEntry{{Time: new(metav1.Now())}},
		},
		Endpoints: []discoveryv1.Endpoint{
			{TargetRef: &corev1.ObjectReference{UID: pod}, Conditions: discoveryv1.EndpointConditions{Ready: &ready}},
		},
	})
}

func TestReadyIncludesEveryServicesEndpoints(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, justReadyPod)
		s.route("web", "a", true)
		var progress string
		done := s.begin(t.Context(), servedWeb, Options{OnProgress: func(line string) { progress = line }})
		for _, step := range []struct {
			pod   types.UID
			ready bool
		}{{"old", true}, {"a", false}, {"a", true}} {
			time.Sleep(5 * time.Second)
			require.Empty(t, done)
			s.route("admin", step.pod, step.ready)
		}
		time.Sleep(time.Second)
		require.Empty(t, done, "the proxies need a moment")
		require.NoError(t, <-done)
		assert.Contains(t, progress, "1 of 1 pods ready, waiting for Service")
	})
}

func TestEndpointsThatAreOldCostNoTime(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, justReadyPod)
		s.route("web", "a", true)
		s.route("admin", "a", true)
		time.Sleep(time.Minute)
		require.NoError(t, Wait(t.Context(), s.Config(), servedWeb, Options{}))
		assert.Equal(t, time.Minute, time.Since(epoch))
	})
}

func TestEndpointsThatMayNotBeReadAreNotChecked(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, justReadyPod)
		s.Intercept(clustertest.Refuse(http.StatusForbidden, "/endpointslices"))
		require.NoError(t, Wait(t.Context(), s.Config(), servedWeb, Options{}))
	})
}

func TestAServiceThatLeadsNowhereIsNotReady(t *testing.T) {
	const unlisted = "NoEndpoints: Service web does not list the ready pods: check its selector"
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, justReadyPod)
		s.route("web", "another", true)
		var warnings []string
		err := Wait(t.Context(), s.Config(), servedWeb, Options{OnWarning: func(line string) { warnings = append(warnings, line) }})
		assert.Equal(t, "not ready after 10m0s; "+unlisted, requireReason(t, err, ReasonTimeout).Message)
		assert.Equal(t, []string{"Deployment shop/web is not ready after 20s, still waiting: " + unlisted}, warnings)

		s.Intercept(clustertest.Refuse(http.StatusInternalServerError, "/endpointslices"))
		done := s.begin(t.Context(), servedWeb, Options{})
		time.Sleep(5 * time.Minute)
		require.Empty(t, done)
		s.Intercept(nil)
		s.route("web", "a", true)
		s.route("admin", "a", true)
		require.NoError(t, <-done, "endpoints that come late pass")
	})
}

func TestAServiceWithoutSlicesGetsAWarningAndHidesNoOther(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.deploy(t, justReadyPod)
		s.route("admin", "another", true)
		var warning string
		done := s.begin(t.Context(), servedWeb, Options{OnWarning: func(line string) { warning = line }})
		time.Sleep(time.Minute)
		require.Empty(t, done)
		s.route("admin", "a", true)
		require.NoError(t, <-done)
		assert.Contains(t, warning, "is ready, but Service web has no EndpointSlices")
	})
}
