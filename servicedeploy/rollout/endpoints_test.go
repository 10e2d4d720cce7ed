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

func TestEndpointsNeverFailARollout(t *testing.T) {
	const unlisted = "Deployment shop/web is ready, but Service web does not list its pods as ready endpoints: check the Service's selector"
	for name, c := range map[string]struct {
		fault    clustertest.Interceptor
		warnings []string
	}{
		"they may not be read":     {fault: clustertest.Refuse(http.StatusForbidden, "/endpointslices")},
		"the server keeps failing": {fault: clustertest.Refuse(http.StatusInternalServerError, "/endpointslices")},
		"they never list the pod":  {warnings: []string{unlisted}},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server) {
				s.deploy(t, justReadyPod)
				s.Intercept(c.fault)
				var warnings []string
				require.NoError(t,
					Wait(t.Context(), s.Config(), servedWeb, Options{OnWarning: func(line string) { warnings = append(warnings, line) }}))
				assert.Equal(t, c.warnings, warnings)
			})
		})
	}
}
