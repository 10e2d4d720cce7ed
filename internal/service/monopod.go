package service

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// Monopod is several services in one Deployment.
type Monopod struct {
	// Host has the Deployment and nothing else.
	Host *Plan
	// Members have everything but a workload, in the order they were given.
	Members []*Plan
}

// RenderMonopod plans definitions, which have distinct names and are valid on their own, as one
// Deployment. Each problem starts with its subject.
func RenderMonopod(name string, definitions []*Definition) (Monopod, problem.List) {
	var monopod Monopod
	var members []*renderer
	for _, definition := range definitions {
		member := newRenderer(definition)
		member.host = name
		members = append(members, member)
		monopod.Members = append(monopod.Members, member.plan)
	}
	slices.SortFunc(members, func(a, b *renderer) int { return strings.Compare(a.Name(), b.Name()) })

	host := newRenderer(&Definition{Pod: pod.Pod{Name: name, Namespace: members[0].Pod.Namespace}})
	host.plan.Subject = fmt.Sprintf("monopod %q", name)
	movePorts(members)
	host.hostAll(members)
	var problems problem.List
	for _, member := range members {
		problems.Include(member.plan.Subject, member.problems)
	}
	problems.Include(host.plan.Subject, host.problems)
	monopod.Host = host.plan
	return monopod, problems
}

// hostAll renders members, which are sorted by name, and the Deployment that holds them.
func (r *renderer) hostAll(members []*renderer) {
	r.Suspended = !slices.ContainsFunc(members, func(m *renderer) bool { return !m.Suspended })
	names := map[string]bool{}
	needed := map[string]bool{}
	for _, member := range members {
		names[member.Name()] = true
		for _, name := range member.After {
			needed[name] = true
		}
	}
	restricted := slices.ContainsFunc(members, func(m *renderer) bool { return m.Restricted })

	var pods []pod.Member
	apps := map[string]bool{}
	var podLabels, podAnnotations, annotations []contribution
	for _, member := range members {
		template := member.asMember(names, needed[member.Name()], restricted)
		apps[pod.ContainerName(member.Name(), member.mainContainer)] = true
		r.checkNamespace(members[0], member)
		r.plan.Outputs.Include(member.plan.Outputs)
		r.Timeout = max(r.Timeout, member.Timeout)
		if member.Suspended && !r.Suspended {
			continue // It sleeps by being left out.
		}
		if member.singleWriter() != nil || member.Strategy != nil && member.Strategy.Recreate {
			r.Strategy = &Strategy{Recreate: true}
		}
		r.plan.Sources = append(r.plan.Sources, member.plan.Sources...)
		podLabels = append(podLabels, contribution{member.Name(), pod.Union(member.Pod.Labels, labels.Member(member.Name()))})
		podAnnotations = append(podAnnotations, contribution{member.Name(), template.Annotations})
		annotations = append(annotations, contribution{member.Name(), member.workloadAnnotations()})
		pods = append(pods, pod.Member{Name: member.Name(), Template: corev1.PodTemplateSpec{Spec: template.Spec}, After: member.After})
	}
	r.warnOfIgnored(members)

	merged, problems := pod.Merge(pods)
	r.problems.Include("", problems)
	r.plan.Owners = merged.Owners
	r.Pod.Labels = r.agreed("label", podLabels, false)
	r.Annotations = r.agreed("annotation", annotations, true)
	merged.Template.Labels = pod.Union(labels.Recommended(r.Name()), r.Pod.Labels)
	merged.Template.Annotations = r.agreed("pod annotation", podAnnotations, true)
	r.addDeployment(merged.Template, apps)
	maps.DeleteFunc(r.plan.Deployment.Labels, func(key, _ string) bool {
		_, own := labels.Member(r.Name())[key]
		return own
	})
}

// asMember renders the member's pod and its network objects.
func (r *renderer) asMember(together map[string]bool, needed, restricted bool) corev1.PodTemplateSpec {
	r.SameNodeAs = slices.DeleteFunc(r.SameNodeAs, func(name string) bool { return together[name] })
	template := r.serving()
	if r.Metrics != nil && !r.Worker {
		// A pod's annotations name one port, so each member is scraped through its Service.
		for key := range r.scrapeAnnotations() {
			r.ServiceAnnotations = pod.Union(map[string]string{key: template.Annotations[key]}, r.ServiceAnnotations)
			delete(template.Annotations, key)
		}
	}
	r.addNetwork(template.Spec)
	if needed && r.plan.Service != nil {
		// The pod is not ready until the member that calls this one is.
		r.plan.Service.Spec.PublishNotReadyAddresses = true
	}
	if restricted && !r.Restricted {
		// Another member's policy isolates the whole pod.
		r.setPolicy(networkingv1.NetworkPolicyIngressRule{}, template.Spec, true)
	}
	return template
}

// checkNamespace compares what is known now. Registration compares outputs.
func (r *renderer) checkNamespace(first, member *renderer) {
	a, b := first.Pod.Namespace, member.Pod.Namespace
	if a != b && (leaf.Known(a) && leaf.Known(b) || a == "" || b == "") {
		r.problems.Addf("Monopod", "members %q and %q are in the namespaces %q and %q; pass both the same one with InNamespace",
			first.Name(), member.Name(), leaf.Show(a), leaf.Show(b))
	}
}

func (r *renderer) warnOfIgnored(members []*renderer) {
	having := func(has func(*renderer) bool) []string {
		var names []string
		for _, member := range members {
			if has(member) {
				names = append(names, member.Name())
			}
		}
		return names
	}
	for _, option := range []struct {
		call string
		set  func(*renderer) bool
	}{
		{"WithAutoscaling", func(m *renderer) bool { return m.Autoscaling != nil }},
		{"WithReplicas", func(m *renderer) bool { return ptr.Deref(m.Replicas, 1) != 1 }},
		{"WithPDB", func(m *renderer) bool { return m.Budget != nil }},
		{"WithRollingUpdate", func(m *renderer) bool { return m.Strategy != nil && !m.Strategy.Recreate }},
	} {
		if names := having(option.set); len(names) > 0 {
			r.warnf("it is one pod, so %s is ignored for %s", option.call, strings.Join(names, ", "))
		}
	}
	if names := having(func(m *renderer) bool { return m.Pod.ServiceAccount != "" }); len(names) > 0 && len(names) < len(members) {
		r.warnf("every member runs as the service account of %s", strings.Join(names, ", "))
	}
	tokenless := having(func(m *renderer) bool { return m.Pod.Security.Hardened && !m.wantsToken() })
	if len(tokenless) > 0 && len(tokenless) < len(members) {
		r.warnf("another member needs the API token, so it is mounted in the hardened %s too", strings.Join(tokenless, ", "))
	}
}

// contribution is one member's labels or annotations.
type contribution struct {
	member string
	values map[string]string
}

// agreed merges labels or annotations. A key that members disagree on is dropped or, with keep,
// renamed for each member, so that a change to any value still shows.
func (r *renderer) agreed(what string, contributions []contribution, keep bool) map[string]string {
	merged := map[string]string{}
	disputed := map[string]bool{}
	for _, c := range contributions {
		for key, value := range c.values {
			if earlier, set := merged[key]; set && earlier != value {
				disputed[key] = true
			}
			merged[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(disputed)) {
		delete(merged, key)
		var names []string
		for _, c := range contributions {
			if value, set := c.values[key]; set {
				names = append(names, c.member)
				if keep {
					merged[memberKey(c.member, key)] = value
				}
			}
		}
		r.warnf("%s give the %s %q different values, so the monopod does not have it", strings.Join(names, ", "), what, key)
	}
	return merged
}

func memberKey(member, key string) string {
	name := strings.ReplaceAll(key, "/", "_")
	if len(validation.IsQualifiedName(name)) > 0 {
		sum := sha256.Sum256([]byte(key))
		name = hex.EncodeToString(sum[:8])
	}
	return member + ".member.servicedeploy/" + name
}

// movePorts gives each member that left a port at its default the next free one. Its own variable
// tells it which. members is sorted by name.
func movePorts(members []*renderer) {
	taken := map[int]bool{}
	var movables []*int
	for _, member := range members {
		fixed := member.fixedPorts()
		for _, port := range []struct {
			number          *int
			used, isDefault bool
		}{
			{&member.listenPort, !member.Worker, member.Port == nil && !member.setsEnv("PORT")},
			{&member.metricsPort, member.Metrics != nil, member.Metrics != nil && member.Metrics.Port == nil && !member.setsEnv("METRICS_PORT")},
		} {
			switch {
			case !port.used:
			case port.isDefault && !slices.Contains(fixed, *port.number):
				movables = append(movables, port.number)
			default:
				taken[*port.number] = true
			}
		}
		for _, number := range fixed {
			taken[number] = true
		}
	}
	for _, port := range movables {
		for taken[*port] {
			*port++
		}
		taken[*port] = true
	}
}

// fixedPorts are the numbers that the user wrote down, and that the service therefore expects.
func (d *Definition) fixedPorts() []int {
	var numbers []int
	add := func(number *int) {
		if number != nil {
			numbers = append(numbers, *number)
		}
	}
	add(d.ProbePort)
	if !d.Worker {
		add(d.Port)
	}
	if d.Metrics != nil {
		add(d.Metrics.Port)
	}
	for _, part := range append([]pod.Part{{Container: d.Main}}, d.Pod.Parts...) {
		for _, port := range part.Container.Ports {
			add(&port.Number)
		}
		for _, probe := range []*pod.Probe{part.Container.Liveness, part.Container.Readiness, part.Container.Startup} {
			if probe != nil {
				add(probe.Port)
			}
		}
	}
	return numbers
}
