package traffic

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// bridgePatience bounds the wait for the controller to list the pods under a new name.
const bridgePatience = 20 * time.Second

// RenamePorts keeps a Service answering while one of its ports gets another name. A proxy finds the endpoints of a
// port by its name, and refuses connections from the Service's write until the controller has renamed those too. So
// for that time, bridges list the pods under the new name. Each belongs to its pod, in case the update is killed.
var RenamePorts = steps.Steps{BeforeWrite: []steps.Step{buildBridges}, AfterWrite: []steps.Step{removeBridges}}

// renamedPorts returns the ports that keep their number under a name that is new to the Service. A name that
// another port has now gets no bridge, which would take that port's callers to the wrong place.
func renamedPorts(w steps.Write) (*corev1.Service, []corev1.ServicePort, error) {
	before, beforeErr := session.Decode[corev1.Service](w.SentBefore)
	next, nextErr := session.Decode[corev1.Service](w.Sent)
	renamed := slices.DeleteFunc(slices.Clone(next.Spec.Ports), func(port corev1.ServicePort) bool {
		return !slices.ContainsFunc(before.Spec.Ports, func(old corev1.ServicePort) bool { return samePort(port, old) }) ||
			slices.ContainsFunc(before.Spec.Ports, func(old corev1.ServicePort) bool { return port.Name == old.Name })
	})
	return next, renamed, errors.Join(beforeErr, nextErr)
}

func buildBridges(ctx context.Context, s session.Session, w steps.Write) error {
	service, renamed, err := renamedPorts(w)
	if err != nil || len(renamed) == 0 || len(service.Spec.Selector) == 0 || w.Preview {
		return err
	}
	return s.Precaution(ctx, "keep the Service answering while its port is renamed", func() error {
		live, err := cluster.Services.In(s.Cluster, service.Namespace).Get(ctx, service.Name)
		if err != nil {
			return session.IgnoreNotFound(err)
		}
		// Not from the controller's slices, which may still be those of the old pods.
		pods, err := workload.ReadyPods(ctx, s, service.Namespace, service.Spec.Selector)
		err = errors.Join(err, deleteBridges(ctx, s, service))
		for _, pod := range pods {
			for _, bridge := range bridgesTo(&pod, live, renamed) {
				if err == nil {
					_, err = cluster.EndpointSlices.In(s.Cluster, service.Namespace).Create(ctx, &bridge, stored.ReleaseManager)
				}
			}
		}
		if err != nil {
			return err
		}
		return session.Sleep(ctx, session.ProxyLag)
	})
}

// bridgesTo lists a pod as the controller will, with one slice for each kind of address that the Service has.
func bridgesTo(pod *corev1.Pod, service *corev1.Service, renamed []corev1.ServicePort) (bridges []discoveryv1.EndpointSlice) {
	var ports []discoveryv1.EndpointPort
	for _, port := range renamed {
		number := cmp.Or(port.TargetPort.IntVal, port.Port)
		if port.TargetPort.StrVal != "" {
			number = workload.PortOf(&pod.Spec, port.TargetPort).ContainerPort
		}
		if protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP); number != 0 {
			ports = append(ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &number, Protocol: &protocol, AppProtocol: port.AppProtocol})
		}
	}
	for _, address := range pod.Status.PodIPs {
		family := "IPv" + string(netutils.IPFamilyOfString(address.IP))
		if ports == nil || !slices.Contains(service.Spec.IPFamilies, corev1.IPFamily(family)) {
			continue
		}
		bridges = append(bridges, discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{
				GenerateName:    service.Name + "-renamed-",
				Labels:          map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: stored.Library},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
			},
			AddressType: discoveryv1.AddressType(family), Ports: ports,
			Endpoints: []discoveryv1.Endpoint{{
				Addresses: []string{address.IP}, NodeName: &pod.Spec.NodeName,
				Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
				TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			}},
		})
	}
	return bridges
}

func removeBridges(ctx context.Context, s session.Session, w steps.Write) error {
	service, renamed, err := renamedPorts(w)
	if err != nil || len(renamed) == 0 {
		return err
	}
	return s.Precaution(ctx, "remove the EndpointSlices "+service.Name+"-renamed-*, which go with their pods", func() error {
		// The bridges go even if the controller never catches up.
		_ = wait.PollUntilContextTimeout(ctx, session.PollInterval, bridgePatience, true, func(context.Context) (bool, error) {
			bridges, others, err := slicesOf(ctx, s, service)
			return portNames(others).IsSuperset(portNames(bridges)), err
		})
		return deleteBridges(context.WithoutCancel(ctx), s, service)
	})
}

func portNames(all []discoveryv1.EndpointSlice) sets.Set[string] {
	names := sets.New[string]()
	for _, slice := range all {
		for _, port := range slice.Ports {
			names.Insert(ptr.Deref(port.Name, ""))
		}
	}
	return names
}

func slicesOf(ctx context.Context, s session.Session, service *corev1.Service) (bridges, others []discoveryv1.EndpointSlice, _ error) {
	listed, err := cluster.EndpointSlices.In(s.Cluster, service.Namespace).List(ctx, labels.Set{discoveryv1.LabelServiceName: service.Name})
	for _, slice := range listed {
		if slice.Labels[discoveryv1.LabelManagedBy] == stored.Library {
			bridges = append(bridges, slice)
		} else {
			others = append(others, slice)
		}
	}
	return bridges, others, err
}

func deleteBridges(ctx context.Context, s session.Session, service *corev1.Service) error {
	bridges, _, err := slicesOf(ctx, s, service)
	for _, bridge := range bridges {
		failure := cluster.EndpointSlices.In(s.Cluster, service.Namespace).Delete(ctx, bridge.Name, bridge.UID)
		err = errors.Join(err, session.IgnoreNotFound(failure))
	}
	return err
}
