package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// accept writes into what is wanted each difference that the program may have, and notes it. got is what the calls make.
func (s *service) accept(got []object) error {
	gotPod, wantPod := podOf(got[0]), podOf(s.parts[0].want)
	s.acceptPod(&gotPod.Spec, &wantPod.Spec)
	s.addDrain(wantPod)
	for i, p := range s.parts {
		s.noteLabels(p.input, got[i].GetLabels(), p.want.GetLabels())
		switch want := p.want.(type) {
		case *corev1.Service:
			got := got[i].(*corev1.Service)
			if !s.isShared(want) { // In other pods, a name and a number may be different ports.
				for i := range got.Spec.Ports {
					toNumber(&got.Spec.Ports[i].TargetPort, listening(&gotPod.Spec))
				}
				for i := range want.Spec.Ports {
					s.noteNumber(p.input, toNumber(&want.Spec.Ports[i].TargetPort, listening(&wantPod.Spec)))
				}
			}
			align(want.Spec.Ports, got.Spec.Ports, func(p corev1.ServicePort) string { return fmt.Sprint(p.Port, p.Protocol) })
		case *networkingv1.Ingress:
			service := wanted[*corev1.Service](s)
			backendsToNumbers(got[i].(*networkingv1.Ingress), service)
			s.noteNumber(p.input, backendsToNumbers(want, service))
		case *policyv1.PodDisruptionBudget:
			if want.Spec.UnhealthyPodEvictionPolicy == nil {
				want.Spec.UnhealthyPodEvictionPolicy = got[i].(*policyv1.PodDisruptionBudget).Spec.UnhealthyPodEvictionPolicy
				s.notef(p.input, "A pod that is not ready may always be evicted.")
			}
		case *rbacv1.RoleBinding:
			for i := range want.Subjects {
				want.Subjects[i].Namespace = cmp.Or(want.Subjects[i].Namespace, want.Namespace)
			}
		}
	}
	s.acceptOwnLabels(got[0], s.parts[0].want)
	return s.checkSelection(gotPod.Labels, wantPod.Labels)
}

// wanted returns the first part of a type.
func wanted[T object](s *service) (want T) {
	for _, p := range s.parts {
		if want, is := p.want.(T); is {
			return want
		}
	}
	return want
}

func (s *service) acceptPod(got, want *corev1.PodSpec) {
	align(want.Volumes, got.Volumes, func(v corev1.Volume) string { return v.Name })
	for _, lists := range [][2][]corev1.Container{{got.Containers, want.Containers}, {got.InitContainers, want.InitContainers}} {
		for i := range min(len(lists[0]), len(lists[1])) {
			s.acceptContainer(&lists[0][i], &lists[1][i])
		}
	}
}

func (s *service) acceptContainer(got, want *corev1.Container) {
	if got.Lifecycle != nil && got.Lifecycle.PreStop != nil && (want.Lifecycle == nil || want.Lifecycle.PreStop == nil) {
		want.Lifecycle = cmp.Or(want.Lifecycle, &corev1.Lifecycle{})
		want.Lifecycle.PreStop = got.Lifecycle.PreStop
		s.notef(s.workload, drainNote)
	}
	if want.TerminationMessagePolicy == "" {
		want.TerminationMessagePolicy = got.TerminationMessagePolicy
		s.notef(s.workload, "A failed container's status has the end of its log (terminationMessagePolicy).")
	}
	portKey := func(p corev1.ContainerPort) string { return fmt.Sprint(p.ContainerPort, p.Protocol) }
	for _, port := range got.Ports {
		if !slices.ContainsFunc(want.Ports, func(p corev1.ContainerPort) bool { return portKey(p) == portKey(port) }) {
			want.Ports = append(want.Ports, port)
			s.notef(s.workload, "The container declares the port that its Service leads to.")
		}
	}
	align(want.Ports, got.Ports, portKey)
	for i := range min(len(want.Ports), len(got.Ports)) {
		taken := slices.ContainsFunc(want.Ports, func(p corev1.ContainerPort) bool { return p.Name == got.Ports[i].Name })
		if want.Ports[i].Name == "" && !taken && portKey(want.Ports[i]) == portKey(got.Ports[i]) {
			want.Ports[i].Name = got.Ports[i].Name
			s.notef(s.workload, "The container's port gets a name.")
		}
	}
	align(want.VolumeMounts, got.VolumeMounts, func(m corev1.VolumeMount) string { return m.MountPath })
	if orderIsFree(want.Env) {
		align(want.Env, got.Env, func(v corev1.EnvVar) string { return v.Name })
	}
}

const drainNote = "A pod serves for up to 5 s of its grace while it leaves the Service. Without that, a release drops requests."

// addDrain is for a running pod that is called through a Service of another name, which the library does not know of.
func (s *service) addDrain(want *corev1.PodTemplateSpec) {
	const longest = 5
	delay := min(longest, ptr.Deref(want.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)/2)
	if !s.app.Live || !s.keepsRunning() || delay == 0 || !slices.ContainsFunc(s.app.byNamespace[s.workload.namespace], func(in *input) bool {
		service, is := in.typed.(*corev1.Service)
		return is && len(service.Spec.Selector) > 0 && labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(want.Labels))
	}) {
		return
	}
	for i := range want.Spec.Containers {
		if hooks := cmp.Or(want.Spec.Containers[i].Lifecycle, &corev1.Lifecycle{}); hooks.PreStop == nil {
			hooks.PreStop, want.Spec.Containers[i].Lifecycle = &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: delay}}, hooks
			s.notef(s.workload, drainNote)
		}
	}
}

// acceptOwnLabels lets a workload have the labels of its pods in place of its own, since nothing selects it by them.
func (s *service) acceptOwnLabels(got, want object) {
	for key, value := range want.GetLabels() {
		made, has := got.GetLabels()[key]
		if has && made != value {
			want.GetLabels()[key] = made
			s.notef(s.workload, "Its label %s is %q, and was %q.", key, made, value)
		} else if !has && s.workload.GetKind() == "Job" {
			delete(want.GetLabels(), key)
			s.notef(s.workload, "A Job has the labels of its pods, and so loses %s.", key)
		}
	}
}

func (s *service) noteLabels(about *input, got, want map[string]string) {
	s.notef(about, "The library adds labels and annotations of its own, and app.kubernetes.io/name and /instance where they were missing.")
	own := pod.Union(stored.RecommendedLabels(s.workload.name), want)
	added := slices.DeleteFunc(slices.Sorted(maps.Keys(got)), func(key string) bool {
		_, had := own[key]
		return had || strings.Contains(key, "servicedeploy/")
	})
	if len(added) > 0 {
		s.notef(about, "It gets these labels of the pods: %s.", strings.Join(added, ", "))
	}
}

func (s *service) noteNumber(about *input, changed bool) {
	if changed {
		s.notef(about, "A port that it gave by name may be given by number.")
	}
}

func listening(spec *corev1.PodSpec) (ports []corev1.ContainerPort) {
	for _, listener := range pod.Listeners(spec) {
		ports = append(ports, listener.Port)
	}
	return ports
}

// toNumber replaces the name of one of the ports with its number, and reports whether it did.
func toNumber(port *intstr.IntOrString, ports []corev1.ContainerPort) bool {
	i := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name != "" && p.Name == port.StrVal })
	if i >= 0 {
		*port = intstr.FromInt32(ports[i].ContainerPort)
	}
	return i >= 0
}

func backends(ingress *networkingv1.Ingress) (all []*networkingv1.IngressServiceBackend) {
	for _, rule := range ingress.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			if path.Backend.Service != nil {
				all = append(all, path.Backend.Service)
			}
		}
	}
	return all
}

func backendsToNumbers(ingress *networkingv1.Ingress, service *corev1.Service) (changed bool) {
	for _, backend := range backends(ingress) {
		for _, port := range service.Spec.Ports {
			if port.Name != "" && port.Name == backend.Port.Name {
				backend.Port, changed = networkingv1.ServiceBackendPort{Number: port.Port}, true
			}
		}
	}
	return changed
}

// align sorts a list whose order means nothing: first the items that got has, in its order.
func align[T any](want, got []T, key func(T) string) {
	place := map[string]int{}
	for i, item := range got {
		place[key(item)] = i - len(got)
	}
	slices.SortStableFunc(want, func(a, b T) int { return cmp.Compare(place[key(a)], place[key(b)]) })
}
