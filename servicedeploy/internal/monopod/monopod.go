// Package monopod plans several services as one pod. It does no I/O.
package monopod

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Plan is several services in one Deployment.
type Plan struct {
	// Host has the Deployment, and the record of its release if it needs one.
	Host *plan.Plan
	// Members have everything but a workload, in the order they were given.
	Members []*plan.Plan
}

// host collects what the members bring to their Deployment.
type host struct {
	subject  string
	def      plan.Definition
	warnings []string
	problems problem.List
}

func (h *host) warnf(format string, args ...any) {
	h.warnings = append(h.warnings, h.subject+": "+fmt.Sprintf(format, args...))
}

// Render plans definitions, which have distinct names and are valid on their own, as one Deployment.
// Each problem starts with its subject.
func Render(name string, definitions []*plan.Definition) (Plan, problem.List) {
	var given []*member
	for _, definition := range definitions {
		given = append(given, &member{def: definition.Clone()})
	}
	members := slices.SortedFunc(slices.Values(given), func(a, b *member) int { return strings.Compare(a.def.Name(), b.def.Name()) })
	problems := renderMembers(name, members)

	h := &host{subject: fmt.Sprintf("monopod %q", name), def: plan.Definition{Pod: pod.Pod{Name: name}}}
	h.agreeOnNamespace(members)
	h.warnOfIgnored(members)
	result := Plan{Host: h.render(members)}
	for _, m := range given {
		result.Members = append(result.Members, m.plan)
	}
	problems.Include(h.subject, h.problems)
	return result, problems
}

func (h *host) render(members []*member) *plan.Plan {
	workload := &h.def.Workload
	workload.Suspended = !slices.ContainsFunc(members, func(m *member) bool { return !m.def.Workload.Suspended })
	var pods []memberPod
	var apps []string
	var config []*configref.Object
	var podLabels, podAnnotations, annotations []contribution
	for _, m := range members {
		name := m.def.Name()
		h.def.Pod.Outputs.Include(m.plan.Outputs)
		workload.Timeout = max(workload.Timeout, m.def.Workload.Timeout)
		if m.def.Workload.Suspended && !workload.Suspended {
			continue // A suspended member is left out of the pod while others run.
		}
		m.addSafetyTo(&h.def.Safety)
		if m.def.Recreates() {
			h.def.Scaling.Strategy = &plan.Strategy{Recreate: true}
		}
		apps, config = append(apps, containerName(name, m.pod.Apps[0])), append(config, m.plan.Config...)
		podLabels = append(podLabels, contribution{name, m.podLabels()})
		podAnnotations = append(podAnnotations, contribution{name, m.pod.Template.Annotations})
		annotations = append(annotations, contribution{name, pod.Union(m.def.Workload.Annotations, m.def.Workload.SyncAnnotations)})
		pods = append(pods, memberPod{Name: name, Spec: m.pod.Template.Spec, After: m.def.After})
	}
	merged, problems := merge(pods)
	h.problems.Include("", problems)
	h.def.Pod.Labels = h.agreed("label", podLabels, false)
	workload.Annotations = h.agreed("annotation", annotations, true)
	template := corev1.PodTemplateSpec{Spec: merged.Spec}
	template.Labels = pod.Union(stored.RecommendedLabels(h.def.Name()), h.def.Pod.Labels)
	template.Annotations = h.agreed("pod annotation", podAnnotations, true)

	result, problems := plan.RenderAround(&h.def, plan.Pod{Template: template, Apps: apps})
	h.problems.Include("", problems)
	result.Subject, result.Warnings, result.Config, result.Workload.Members = h.subject, h.warnings, config, merged.Owners
	for _, m := range members {
		maps.Copy(result.Own, m.plan.Own)
		result.Mounted = append(result.Mounted, m.plan.Mounted...)
	}
	labels := plan.Find[appsv1.Deployment](result, plan.WorkloadKey).Labels
	labels[stored.MonopodLabel] = "true"
	for key := range stored.MemberLabel(h.def.Name()) {
		delete(labels, key)
	}
	return result
}

// podLabels returns the member's labels for the shared pod. It leaves out app, which is the monopod's selector, and the
// member's own selector, which would make a Deployment of the member select the shared pod.
func (m *member) podLabels() map[string]string {
	labels := m.def.Labels()
	maps.DeleteFunc(labels, func(key, _ string) bool {
		_, selects := m.def.Placement.Selector[key]
		return selects || key == stored.AppLabel
	})
	return pod.Union(labels, stored.MemberLabel(m.def.Name()))
}

// agreeOnNamespace compares the namespaces that are known now. Where one is an output, the monopod's own
// namespace is one that fails if they turn out to differ.
func (h *host) agreeOnNamespace(members []*member) {
	first := &members[0].def
	differ := func(other *member, a, b string) string {
		return fmt.Sprintf("members %q and %q are in the namespaces %q and %q; pass both the same one with InNamespace", first.Name(),
			other.def.Name(), a, b)
	}
	var namespaces pulumi.StringArray
	identical := true
	for _, m := range members {
		a, b := first.Pod.Namespace, m.def.Pod.Namespace
		if a != b && (outputs.Known(a) && outputs.Known(b) || a == "" || b == "") {
			h.problems.Addf("Monopod", "%s", differ(m, outputs.Show(a), outputs.Show(b)))
		}
		namespaces, identical = append(namespaces, m.plan.Outputs.Input(b)), identical && a == b
	}
	if h.def.Pod.Namespace = first.Pod.Namespace; identical {
		return
	}
	h.def.Pod.Namespace = h.def.Pod.Outputs.Add(namespaces.ToStringArrayOutput().ApplyT(func(values []string) (string, error) {
		if i := slices.IndexFunc(values, func(value string) bool { return value != values[0] }); i >= 0 {
			return "", fmt.Errorf("%s: %s", h.subject, differ(members[i], values[0], values[i]))
		}
		return values[0], nil
	}).(pulumi.StringOutput))
}

func (h *host) warnOfIgnored(members []*member) {
	having := func(has func(*member) bool) (names []string) {
		for _, m := range members {
			if has(m) {
				names = append(names, m.def.Name())
			}
		}
		return names
	}
	for _, option := range []struct {
		call string
		set  func(*member) bool
	}{
		{"WithAutoscaling", func(m *member) bool { return plan.Attached[plan.Autoscaling](&m.def) != nil }},
		{"WithExternalScaling", func(m *member) bool { return m.def.Scaling.External }},
		{"EditDeployment", func(m *member) bool { return len(m.def.Edits.Deployment) > 0 }},
		{"WithReplicas", func(m *member) bool { return ptr.Deref(m.def.Scaling.Replicas, 1) != 1 }},
		{"WithPDB", func(m *member) bool { return plan.Attached[plan.Budget](&m.def) != nil }},
		{"WithRollingUpdate", func(m *member) bool { return m.def.Scaling.Strategy != nil && !m.def.Scaling.Strategy.Recreate }},
	} {
		if names := having(option.set); len(names) > 0 {
			h.warnf("it is one pod, so %s is ignored for %s", option.call, strings.Join(names, ", "))
		}
	}
	names := having(func(m *member) bool { return m.pod.Template.Spec.ServiceAccountName != "" })
	if len(names) > 0 && len(names) < len(members) {
		h.warnf("every member runs as the service account of %s", strings.Join(names, ", "))
	}
	tokenless := having(func(m *member) bool {
		return m.def.Pod.Security.Hardened && !ptr.Deref(m.pod.Template.Spec.AutomountServiceAccountToken, true)
	})
	if len(tokenless) > 0 && len(tokenless) < len(members) {
		h.warnf("another member needs the API token, so it is mounted in the hardened %s too", strings.Join(tokenless, ", "))
	}
}
