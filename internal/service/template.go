package service

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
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

// template renders the pod, and the claims and identity that it needs.
func (r *renderer) template(runsToCompletion bool) corev1.PodTemplateSpec {
	r.defaultEnv("POD_NAME", pod.Variable{Field: "metadata.name"})
	if runsToCompletion {
		r.Main.Ports, r.Main.Liveness, r.Main.Readiness, r.Main.Startup = nil, nil, nil, nil
	} else {
		r.addPorts()
	}
	r.addStorage()
	r.addIdentity()

	whole := r.Pod.Clone()
	whole.Security.APIToken = r.wantsToken()
	whole.Parts = slices.Insert(whole.Parts, 0, pod.Part{Role: pod.Main, Container: r.Main})
	built, problems := whole.Build(pod.Options{
		Subject:          r.plan.Subject,
		RunsToCompletion: runsToCompletion,
		Finish: func(spec *corev1.PodSpec) {
			r.place(spec, runsToCompletion)
			if !runsToCompletion {
				r.drain(spec)
			}
		},
	})
	r.problems.Include("", problems)
	r.plan.Outputs.Include(built.Outputs)
	r.plan.Sources = built.Sources
	r.plan.Mounted = pod.Claims(&built.Template.Spec)
	r.mainContainer = built.NameOf(r.Name())
	built.Template.Labels = pod.Union(built.Template.Labels, labels.Member(r.Name()))
	return built.Template
}

// defaultEnv leaves alone what the user set by name or through a whole Secret or ConfigMap.
func (r *renderer) defaultEnv(name string, variable pod.Variable) {
	if !r.setsEnv(name) {
		r.Main.SetVariable(name, variable)
	}
}

func (d *Definition) setsEnv(name string) bool {
	_, set := d.Main.Env[name]
	return set || d.Main.Imports(name)
}

func (r *renderer) addPorts() {
	var extra []pod.Port
	for _, port := range r.Main.Ports {
		if port.Name == httpPort || port.Name == metricsPort || port.Name == probePort {
			r.problems.Addf(port.Call, "the name %q is taken; use WithPort, WithMetricsAt or WithProbePort, or another name", port.Name)
			continue
		}
		extra = append(extra, port)
	}
	r.Main.Ports = nil
	if !r.Worker {
		r.Main.SetPort(pod.Port{Name: httpPort, Number: r.listenPort, Protocol: corev1.ProtocolTCP, Call: "WithPort"})
		r.defaultEnv("PORT", pod.Variable{Text: strconv.Itoa(r.listenPort)})
	}
	r.Main.Ports = append(r.Main.Ports, extra...)

	// Metrics and probes may share a port with anything else that the container listens on.
	declare := func(call, name string, number int) {
		if !slices.ContainsFunc(r.Main.Ports, func(p pod.Port) bool { return p.Number == number && p.Protocol == corev1.ProtocolTCP }) {
			r.Main.SetPort(pod.Port{Name: name, Number: number, Protocol: corev1.ProtocolTCP, Call: call})
		}
	}
	if r.Metrics != nil {
		declare("WithMetricsAt", metricsPort, r.metricsPort)
		r.defaultEnv("PROMETHEUS_METRICS", pod.Variable{Text: "1"})
		if r.metricsPort != defaultMetricsPort {
			r.defaultEnv("METRICS_PORT", pod.Variable{Text: strconv.Itoa(r.metricsPort)})
		}
		if !strings.HasPrefix(r.Metrics.Path, "/") {
			r.problems.Addf("WithMetricsAt", "%q is not a URL path; start it with a slash, as in \"/metrics\"", r.Metrics.Path)
		}
		r.Pod.Annotations = pod.Union(r.scrapeAnnotations(), r.Pod.Annotations)
	}
	if r.ProbePort != nil {
		r.Main.ProbePort = *r.ProbePort
		if !r.sidecarListensOn(*r.ProbePort) {
			declare("WithProbePort", probePort, *r.ProbePort)
		}
		if slices.ContainsFunc(r.Main.Ports, func(p pod.Port) bool { return p.Name == probePort }) {
			r.defaultEnv("PROBE_PORT", pod.Variable{Text: strconv.Itoa(*r.ProbePort)})
		}
	}
}

func (r *renderer) sidecarListensOn(number int) bool {
	return slices.ContainsFunc(r.Pod.Parts, func(part pod.Part) bool {
		return slices.ContainsFunc(part.Container.Ports, func(p pod.Port) bool { return p.Number == number })
	})
}

func (r *renderer) scrapeAnnotations() map[string]string {
	return map[string]string{
		"prometheus.io/scrape": "true",
		"prometheus.io/port":   strconv.Itoa(r.metricsPort),
		"prometheus.io/path":   r.Metrics.Path,
	}
}

// drain keeps the containers serving while the pod leaves the Service's endpoints. The kubelet
// does the sleeping, so the image needs no shell.
func (r *renderer) drain(spec *corev1.PodSpec) {
	grace := *spec.TerminationGracePeriodSeconds
	seconds := min(int64(defaultDrain/time.Second), grace/2)
	if r.Drain != nil {
		if seconds = int64(pod.Seconds(&r.problems, "WithDrainDelay", *r.Drain, 0)); seconds > 0 && seconds >= grace {
			r.problems.Addf("WithDrainDelay", "%s leaves nothing of the %d s that the pod has to stop; lower it, or raise WithTerminationGrace", *r.Drain, grace)
		}
	}
	if r.Worker || seconds == 0 {
		return
	}
	for i := range spec.Containers {
		spec.Containers[i].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}}
	}
}

// wantsToken reports whether the user asked for the API token. Rules are useless without it.
func (d *Definition) wantsToken() bool {
	return d.Pod.Security.APIToken || d.Identity != nil && len(d.Identity.Rules) > 0
}

func (r *renderer) place(spec *corev1.PodSpec, runsToCompletion bool) {
	for _, key := range slices.Compact(slices.Sorted(slices.Values(r.SpreadKeys))) {
		if !runsToCompletion {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
				MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.ScheduleAnyway,
				LabelSelector: &metav1.LabelSelector{MatchLabels: labels.Selector(r.host)},
			})
		}
	}
	beside := func(name string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labels.Member(name)}}
	}
	var affinity corev1.PodAffinity
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.SameNodeAs))) {
		r.problems.Check("OnSameNodeAs", "service name", name, validation.IsDNS1123Label(name))
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = append(affinity.RequiredDuringSchedulingIgnoredDuringExecution, beside(name))
	}
	if r.singleWriter() != nil {
		// A Job's next version, or the service in another kind, starts while the volume is still attached to this node.
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: beside(r.Name())}}
	}
	if len(r.SameNodeAs) > 0 || r.singleWriter() != nil {
		spec.Affinity = &corev1.Affinity{PodAffinity: &affinity}
	}
}
