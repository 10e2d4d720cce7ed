package podbuilder_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
)

// timings returns the delay, period, timeout, failures and grace.
func timings(probe *corev1.Probe) [5]int32 {
	all := [5]int32{probe.InitialDelaySeconds, probe.PeriodSeconds, probe.TimeoutSeconds, probe.FailureThreshold}
	if probe.TerminationGracePeriodSeconds != nil {
		all[4] = int32(*probe.TerminationGracePeriodSeconds)
	}
	return all
}

func TestOneTimingKeepsTheOtherDefaults(t *testing.T) {
	tcp := podbuilder.TCP()
	for name, c := range map[string]struct {
		probe                        podbuilder.Probe
		liveness, readiness, startup [5]int32
	}{
		"defaults":   {tcp, [5]int32{10, 10, 5, 5, 60}, [5]int32{10, 15, 5, 5}, [5]int32{20, 30, 10, 10}},
		"zero delay": {tcp.WithDelay(0), [5]int32{0, 10, 5, 5, 60}, [5]int32{0, 15, 5, 5}, [5]int32{0, 30, 10, 10}},
		"period":     {tcp.WithPeriod(time.Second), [5]int32{10, 1, 5, 5, 60}, [5]int32{10, 1, 5, 5}, [5]int32{20, 1, 10, 10}},
		"timeout":    {tcp.WithTimeout(time.Second), [5]int32{10, 10, 1, 5, 60}, [5]int32{10, 15, 1, 5}, [5]int32{20, 30, 1, 10}},
		"failures":   {tcp.WithFailures(1), [5]int32{10, 10, 5, 1, 60}, [5]int32{10, 15, 5, 1}, [5]int32{20, 30, 10, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			got := rendered(t, podOf(app().WithPort("http", 80).
				WithLivenessProbe(c.probe).WithReadinessProbe(c.probe).WithStartupProbe(c.probe))).Spec.Containers[0]
			assert.Equal(t, c.liveness, timings(got.LivenessProbe))
			assert.Equal(t, c.readiness, timings(got.ReadinessProbe))
			assert.Equal(t, c.startup, timings(got.StartupProbe))
		})
	}
}

func TestHealthCheckIsQuickAndPatient(t *testing.T) {
	got := rendered(t, podOf(app().WithHealthCheck("/up").WithPort("http", 80))).Spec.Containers[0]
	assert.Equal(t, [5]int32{0, 1, 10, 300}, timings(got.StartupProbe))
	assert.Equal(t, [5]int32{0, 1, 5, 5}, timings(got.ReadinessProbe))
	assert.Equal(t, &corev1.HTTPGetAction{Path: "/up", Port: intstr.FromInt32(80)}, got.LivenessProbe.HTTPGet)
}

func TestProbeKinds(t *testing.T) {
	base := podbuilder.HTTP("/up").WithHeader("A", "1").WithHeader("B", "2").WithHeader("C", "3")
	secure := base.WithHeader("D", "4").WithTLS().OnPort(443)
	base.WithHeader("E", "a sibling must not see this")
	for name, c := range map[string]struct {
		probe podbuilder.Probe
		want  corev1.ProbeHandler
	}{
		"HTTP": {secure, corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
			Path: "/up", Port: intstr.FromInt32(443), Scheme: corev1.URISchemeHTTPS,
			HTTPHeaders: []corev1.HTTPHeader{{Name: "A", Value: "1"}, {Name: "B", Value: "2"}, {Name: "C", Value: "3"}, {Name: "D", Value: "4"}},
		}}},
		"TCP":  {podbuilder.TCP(), corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(80)}}},
		"GRPC": {podbuilder.GRPC().ForService("db"), corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: 80, Service: new("db")}}},
		"Exec": {podbuilder.Exec("ping", "-q"), corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"ping", "-q"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			got := rendered(t, podOf(app().WithUDPPort("dns", 53).WithPort("http", 80).WithPort("admin", 81).
				WithReadinessProbe(c.probe.WithSuccesses(2)).WithStartupProbe(c.probe.WithGrace(time.Second)))).Spec.Containers[0]
			assert.Equal(t, c.want, got.ReadinessProbe.ProbeHandler)
			assert.EqualValues(t, 2, got.ReadinessProbe.SuccessThreshold)
			assert.Equal(t, new(int64(1)), got.StartupProbe.TerminationGracePeriodSeconds)
		})
	}
}
