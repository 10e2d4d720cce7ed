// Package traffic decides which pods a service's callers reach, and may reach, while a release is on trial.
package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

const (
	portsPath    = "/spec/ports"
	selectorPath = "/spec/selector"
)

// Ports keeps the Services of a workload leading to its pods on the ports that callers use now. Pulumi writes a Service
// only once the release has passed, and by then the old pods are gone.
type Ports struct {
	session.Session
	Workload *workload.Workload
}

// own returns the Services that the library made, or that are being adopted, and that select the workload's pods.
func (p Ports) own(ctx context.Context) ([]corev1.Service, error) {
	selector := p.Workload.Spec.Selector.MatchLabels
	services, err := p.Workload.Services(ctx, p.Session, labels.Merge(p.Workload.Spec.Template.Labels, selector))
	return slices.DeleteFunc(services, func(service corev1.Service) bool {
		written := service.Labels[stored.ManagedByLabel] == stored.Library || !session.LastWrite(&service).IsZero()
		bySelector := labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(selector))
		return service.Annotations[stored.AdoptingAnnotation] == "" && (!written || !bySelector)
	}), err
}

func objectOf(service *corev1.Service) *session.Object {
	return &session.Object{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: service.ObjectMeta}
}

// Bridge points each port of the Services at what the old pod has in common with the new one. Once the old pods are
// gone, a port that has nothing in common follows the new pod.
func (p Ports) Bridge(ctx context.Context, old *corev1.PodSpec, oldGone bool) error {
	services, err := p.own(ctx)
	for _, service := range services {
		ports := slices.Clone(service.Spec.Ports)
		for i, port := range ports {
			ports[i].TargetPort = bridge(port.TargetPort, old, &p.Workload.Spec.Template.Spec, oldGone)
		}
		if err == nil && !reflect.DeepEqual(ports, service.Spec.Ports) {
			_, err = session.Amend(ctx, p.Session, objectOf(&service), session.Fields{portsPath: ports})
		}
	}
	return err
}

// FollowEarly is for the time of a rollout whose main port has nothing in common with the old one. It turns the Services to the new
// pods once the last old one is draining, since a StatefulSet or a Recreate release goes on long after that. old may be nil.
func (p Ports) FollowEarly(ctx context.Context, old *corev1.PodSpec) (stop func()) {
	if old == nil || len(workload.Ports(old)) == 0 {
		return func() {}
	}
	main, next := intstr.FromInt32(workload.Ports(old)[0].ContainerPort), &p.Workload.Spec.Template.Spec
	if bridge(main, old, next, false) == bridge(main, old, next, true) {
		return func() {}
	}
	var following sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	following.Go(func() {
		for session.Sleep(ctx, session.PollInterval) == nil {
			// An error is left to the caller, who sets the ports once more after the rollout.
			pods, _ := p.Workload.Serving(ctx, p.Session)
			if len(pods) > 0 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return reaches(main, &pod.Spec) }) {
				_ = p.Bridge(ctx, old, true)
				return
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

func bridge(target intstr.IntOrString, old, next *corev1.PodSpec, oldGone bool) intstr.IntOrString {
	port := workload.PortOf(old, target)
	byName, byNumber := intstr.FromString(port.Name), intstr.FromInt32(port.ContainerPort)
	hasName := port.Name != "" && reaches(byName, next)
	switch {
	case port.ContainerPort == 0 || target == byName && hasName:
		return target
	case hasName && workload.PortOf(next, byName).ContainerPort != port.ContainerPort:
		return byName
	case reaches(byNumber, next):
		return byNumber
	case oldGone && port == workload.Ports(old)[0] && len(workload.Ports(next)) > 0:
		return intstr.FromString(workload.Ports(next)[0].Name)
	case port.Name != "":
		return byName // A pod that lacks a name gets no request, and one that lacks a number would refuse it.
	default:
		return target
	}
}

func reaches(target intstr.IntOrString, pod *corev1.PodSpec) bool {
	return workload.PortOf(pod, target).ContainerPort != 0
}

// Amended returns the Services that are not as Pulumi wrote them: those that lead to the workload's pods, and those that
// Pulumi wrote for them and that have been turned away.
func (p Ports) Amended(ctx context.Context) (bridged, turned []corev1.Service, _ error) {
	services, err := cluster.Services.In(p.Cluster, p.Workload.Namespace).List(ctx, nil)
	for _, service := range services {
		switch own := p.Workload.Spec.Selector.MatchLabels; {
		case !session.IsAmended(&service):
		case maps.Equal(service.Spec.Selector, own):
			bridged = append(bridged, service)
		case maps.Equal(asWritten(service).Selector, own):
			turned = append(turned, service)
		}
	}
	return bridged, turned, err
}

// asWritten returns the selector and the ports that Pulumi gave an amended Service.
func asWritten(service corev1.Service) corev1.ServiceSpec {
	original := session.Original(&service)
	spec, _ := session.Decode[corev1.ServiceSpec](session.Tree{"ports": original[portsPath], "selector": original[selectorPath]})
	if spec.Selector == nil {
		spec.Selector = service.Spec.Selector
	}
	return *spec
}

// TurnBack gives the workload the Services that have been turned away.
func (p Ports) TurnBack(ctx context.Context) error {
	_, turned, err := p.Amended(ctx)
	for _, service := range turned {
		if err == nil {
			_, err = session.PutBack(ctx, p.Session, objectOf(&service), nil)
		}
	}
	return err
}

// Settle gives each Service back what Pulumi wrote, unless that would cut callers off from a pod that serves.
func (p Ports) Settle(ctx context.Context) error {
	services, _, err := p.Amended(ctx)
	for _, service := range services {
		written := asWritten(service)
		pods, podsErr := workload.ReadyPods(ctx, p.Session, service.Namespace, written.Selector)
		cutsOff := len(pods) == 0 && !maps.Equal(written.Selector, service.Spec.Selector) || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return reached(written.Ports, &pod.Spec) < min(reached(service.Spec.Ports, &pod.Spec), len(written.Ports))
		})
		if err = errors.Join(err, podsErr); err == nil && !cutsOff {
			_, err = session.PutBack(ctx, p.Session, objectOf(&service), nil)
		}
	}
	return err
}

// reached counts the ports that lead to the pod.
func reached(ports []corev1.ServicePort, pod *corev1.PodSpec) int {
	return len(slices.DeleteFunc(slices.Clone(ports), func(port corev1.ServicePort) bool { return !reaches(port.TargetPort, pod) }))
}

func samePort(a, b corev1.ServicePort) bool {
	return a.Port == b.Port && cmp.Or(a.Protocol, corev1.ProtocolTCP) == cmp.Or(b.Protocol, corev1.ProtocolTCP)
}

// Anticipate is a step for a Service whose update waits for the release. The new pods may need its new ports to become
// ready, so it gets those now, beside the old ones.
func Anticipate(ctx context.Context, s session.Session, w steps.Write) error {
	if w.Preview || w.Creates() || Turns(w) || !w.Changes(portsPath) {
		return nil
	}
	next, err := session.Decode[corev1.Service](w.Sent)
	if err != nil {
		return err
	}
	return s.Precaution(ctx, "open the new ports of the Service "+next.Name, func() error {
		live, err := cluster.Services.In(s.Cluster, next.Namespace).Get(ctx, next.Name)
		if err != nil || live.Spec.Type != corev1.ServiceTypeClusterIP || len(live.Spec.Ports) == 0 || live.Spec.Ports[0].Name == "" {
			return session.IgnoreNotFound(err) // The provider says so.
		}
		ports := slices.Clone(live.Spec.Ports)
		for _, port := range next.Spec.Ports {
			if !slices.ContainsFunc(ports, func(old corev1.ServicePort) bool { return samePort(old, port) }) {
				port.Name, port.NodePort = strings.ToLower(fmt.Sprint("next-", port.Protocol, "-", port.Port)), 0
				ports = append(ports, port)
			}
		}
		if len(ports) > len(live.Spec.Ports) {
			_, err = session.Amend(ctx, s, objectOf(live), session.Fields{portsPath: ports})
		}
		return err
	})
}
