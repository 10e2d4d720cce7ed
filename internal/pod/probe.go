package pod

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// ProbeKind is how a probe asks.
type ProbeKind string

// The kinds of Probe.
const (
	HTTP ProbeKind = "HTTP"
	TCP  ProbeKind = "TCP"
	GRPC ProbeKind = "GRPC"
	Exec ProbeKind = "Exec"
)

// Probe is a health check. A nil setting takes the default of the probe's use.
type Probe struct {
	Kind    ProbeKind
	Path    string
	Command []string
	Headers []corev1.HTTPHeader
	TLS     bool
	Service *string
	// KubernetesDefaults says that a nil setting takes the default of Kubernetes instead.
	KubernetesDefaults bool

	Port, Failures, Successes     *int
	Delay, Period, Timeout, Grace *time.Duration
}

// probeUse is one of the three uses of a probe, with its defaults.
type probeUse struct {
	call                          string
	delay, period, timeout, grace time.Duration
	failures                      int
	// restarts says that failing restarts the container.
	restarts bool
}

var (
	liveness  = probeUse{"WithLivenessProbe", 10 * time.Second, 10 * time.Second, 5 * time.Second, time.Minute, 5, true}
	readiness = probeUse{"WithReadinessProbe", 10 * time.Second, 15 * time.Second, 5 * time.Second, 0, 5, false}
	startup   = probeUse{"WithStartupProbe", 20 * time.Second, 30 * time.Second, 10 * time.Second, 0, 10, true}
)

// SetHealthCheck sets all three probes to path. Startup and readiness ask every second, so a pod
// is ready within two seconds of answering, and a start may take five minutes.
func (c *Container) SetHealthCheck(path string) {
	if !checkProbePath(&c.Problems, "WithHealthCheck", path) {
		return
	}
	atOnce, everySecond := new(time.Duration(0)), new(time.Second)
	c.Liveness = &Probe{Kind: HTTP, Path: path}
	c.Readiness = &Probe{Kind: HTTP, Path: path, Delay: atOnce, Period: everySecond}
	c.Startup = &Probe{Kind: HTTP, Path: path, Delay: atOnce, Period: everySecond, Failures: new(300)}
}

func (p *Probe) render(as probeUse, defaultPort int, problems *problem.List) *corev1.Probe {
	if p == nil {
		return nil
	}
	if p.KubernetesDefaults {
		as = probeUse{call: as.call, period: 10 * time.Second, timeout: time.Second, failures: 3, restarts: as.restarts}
	}
	probe := &corev1.Probe{
		ProbeHandler:        p.handler(as.call, defaultPort, problems),
		InitialDelaySeconds: Seconds(problems, as.call+": WithDelay", ptr.Deref(p.Delay, as.delay), 0),
		PeriodSeconds:       Seconds(problems, as.call+": WithPeriod", ptr.Deref(p.Period, as.period), 1),
		TimeoutSeconds:      Seconds(problems, as.call+": WithTimeout", ptr.Deref(p.Timeout, as.timeout), 1),
		FailureThreshold:    Count(problems, as.call+": WithFailures", ptr.Deref(p.Failures, as.failures), 1),
	}
	if p.Successes != nil {
		probe.SuccessThreshold = Count(problems, as.call+": WithSuccesses", *p.Successes, 1)
		if as.restarts && *p.Successes > 1 {
			problems.Addf(as.call, "only a readiness probe can ask for more than one success; remove WithSuccesses")
		}
	}
	if p.Grace != nil && !as.restarts {
		problems.Addf(as.call, "a readiness probe never stops the container, so it has no grace; remove WithGrace")
	} else if p.Grace != nil || as.grace > 0 {
		probe.TerminationGracePeriodSeconds = new(int64(Seconds(problems, as.call+": WithGrace", ptr.Deref(p.Grace, as.grace), 1)))
	}
	return probe
}

func (p *Probe) handler(call string, defaultPort int, problems *problem.List) corev1.ProbeHandler {
	if p.Kind != HTTP && (p.TLS || len(p.Headers) > 0) {
		problems.Addf(call, "WithTLS and WithHeader apply to HTTP probes only; remove them")
	}
	if p.Kind != GRPC && p.Service != nil {
		problems.Addf(call, "ForService applies to GRPC probes only; remove it")
	}
	switch p.Kind {
	case "":
		problems.Addf(call, "the probe is empty; make one with podbuilder.HTTP, TCP, GRPC or Exec")
		return corev1.ProbeHandler{}
	case Exec:
		if len(p.Command) == 0 || p.Command[0] == "" || p.Port != nil {
			problems.Addf(call, "an Exec probe takes a command and no port; pass a command, and remove OnPort")
		}
		return corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: p.Command}}
	}

	if p.Port != nil {
		CheckPort(problems, call+": OnPort", *p.Port)
	} else if defaultPort == 0 {
		problems.Addf(call, "the container has no port to probe; give it one, call OnPort on the probe, or use podbuilder.Exec")
	}
	port := int32(ptr.Deref(p.Port, defaultPort)) // Ports are range-checked where they are set.
	switch p.Kind {
	case TCP:
		return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
	case GRPC:
		return corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: port, Service: p.Service}}
	}
	checkProbePath(problems, call, p.Path)
	get := &corev1.HTTPGetAction{Path: p.Path, Port: intstr.FromInt32(port), HTTPHeaders: p.Headers}
	for _, header := range p.Headers {
		problems.Check(call, "header name", header.Name, validation.IsHTTPHeaderName(header.Name))
	}
	if p.TLS {
		get.Scheme = corev1.URISchemeHTTPS
	}
	return corev1.ProbeHandler{HTTPGet: get}
}

func checkProbePath(problems *problem.List, call, path string) bool {
	ok := strings.HasPrefix(path, "/") && !strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' })
	if !ok {
		problems.Addf(call, "%q is not a URL path; start it with a slash and leave out spaces, as in \"/healthz\"", path)
	}
	return ok
}

func (c *Container) probePort() int {
	for _, port := range c.Ports {
		if port.Protocol == corev1.ProtocolTCP {
			return cmp.Or(c.ProbePort, port.Number)
		}
	}
	return c.ProbePort
}
