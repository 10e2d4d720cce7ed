package plan

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

const (
	defaultPort        = 3000
	defaultMetricsPort = 10254
	defaultDrain       = 5 * time.Second

	httpPort    = "http"
	metricsPort = "metrics"
	probePort   = "probe"
)

// Network is what the service listens on, and how callers reach it.
type Network struct {
	Worker                       bool
	Port, ServicePort, ProbePort *int
	Metrics                      *Metrics
	ServiceType                  corev1.ServiceType
	ServiceAnnotations           map[string]string
	Drain                        *time.Duration
	// GivenURLs are the addresses that the builder handed out, which must turn out to be true.
	GivenURLs []Address
}

// ListenPort is the number of the port named http.
func (n Network) ListenPort() int { return ptr.Deref(n.Port, defaultPort) }

// Metrics says where Prometheus scrapes. A nil Port is the default.
type Metrics struct {
	Port *int
	Path string
}

// ListenPort is the number of the port to scrape.
func (m *Metrics) ListenPort() int { return ptr.Deref(m.Port, defaultMetricsPort) }

// Annotations tell Prometheus where to scrape.
func (m *Metrics) Annotations() map[string]string {
	return map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": strconv.Itoa(m.ListenPort()), "prometheus.io/path": m.Path}
}

func (r *renderer) addPorts() {
	network := r.def.Network
	r.main.Ports = nil
	if !network.Worker {
		r.main.SetPort(pod.Port{Name: httpPort, Number: network.ListenPort(), Protocol: corev1.ProtocolTCP, Call: "WithPort"})
		r.defaultEnv("PORT", pod.Variable{Text: strconv.Itoa(network.ListenPort())})
	}
	for _, port := range r.def.Main.Ports {
		if port.Name == httpPort || port.Name == metricsPort || port.Name == probePort {
			r.problems.Addf(port.Call, "the name %q is taken; use WithPort, WithMetricsAt or WithProbePort, or another name", port.Name)
		} else {
			r.main.SetPort(port)
		}
	}
	// Metrics and probes may share a port with anything else that the container listens on.
	declare := func(call, name string, number int) (added bool) {
		if added = !slices.ContainsFunc(r.main.Ports, func(p pod.Port) bool { return p.Number == number && p.Protocol == corev1.ProtocolTCP }); added {
			r.main.SetPort(pod.Port{Name: name, Number: number, Protocol: corev1.ProtocolTCP, Call: call})
		}
		return added
	}
	if metrics := network.Metrics; metrics != nil {
		declare("WithMetricsAt", metricsPort, metrics.ListenPort())
		r.defaultEnv("PROMETHEUS_METRICS", pod.Variable{Text: "1"})
		if metrics.ListenPort() != defaultMetricsPort {
			r.defaultEnv("METRICS_PORT", pod.Variable{Text: strconv.Itoa(metrics.ListenPort())})
		}
		if !strings.HasPrefix(metrics.Path, "/") {
			r.problems.Addf("WithMetricsAt", "%q is not a URL path; start it with a slash, as in \"/metrics\"", metrics.Path)
		}
		r.draft.Annotations = pod.Union(metrics.Annotations(), r.draft.Annotations)
	}
	if number := network.ProbePort; number != nil {
		r.main.ProbePort = *number
		if !r.sidecarListensOn(*number) && declare("WithProbePort", probePort, *number) {
			r.defaultEnv("PROBE_PORT", pod.Variable{Text: strconv.Itoa(*number)})
		}
	}
}

func (r *renderer) sidecarListensOn(number int) bool {
	return slices.ContainsFunc(r.draft.Parts, func(part pod.Part) bool {
		return slices.ContainsFunc(part.Container.Ports, func(p pod.Port) bool { return p.Number == number })
	})
}

// drain keeps the containers serving while the pod leaves the Service's endpoints. The kubelet
// does the sleeping, so the image needs no shell.
func (r *renderer) drain(spec *corev1.PodSpec) {
	grace := *spec.TerminationGracePeriodSeconds
	seconds := min(int64(defaultDrain/time.Second), grace/2)
	if delay := r.def.Network.Drain; delay != nil {
		if seconds = int64(pod.Seconds(&r.problems, "WithDrainDelay", *delay, 0)); seconds > 0 && seconds >= grace {
			r.problems.Addf("WithDrainDelay", "%s leaves nothing of the %d s that the pod has to stop; lower it, or raise WithTerminationGrace", *delay, grace)
		}
	}
	if r.def.Network.Worker || seconds == 0 {
		return
	}
	for i := range spec.Containers {
		spec.Containers[i].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}}
	}
}
