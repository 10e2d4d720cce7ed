package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// bridgePatience bounds the wait for the controller to list the pods under a new name.
const bridgePatience = 20 * time.Second

// RenamePorts keeps a Service answering while one of its ports gets another name. A proxy finds the endpoints of a
// port by its name, and refuses connections from the Service's write until the controller has renamed those too. So
// for that time, bridges list the pods under the new name. Each belongs to its pod, in case the update is killed.
var RenamePorts = Steps{BeforeWrite: []Step{buildBridges}, AfterWrite: []Step{removeBridges}}

// renamedPorts maps each old name to the port that has taken its number.
func renamedPorts(w Write) (*corev1.Service, map[string]corev1.ServicePort, error) {
	before, beforeErr := decode[corev1.Service](w.SentBefore)
	next, nextErr := decode[corev1.Service](w.Sent)
	renamed := map[string]corev1.ServicePort{}
	for _, old := range before.Spec.Ports {
		for _, port := range next.Spec.Ports {
			if port.Port == old.Port && cmp.Or(port.Protocol, corev1.ProtocolTCP) == cmp.Or(old.Protocol, corev1.ProtocolTCP) && port.Name != old.Name {
				renamed[old.Name] = port
			}
		}
	}
	return next, renamed, errors.Join(beforeErr, nextErr)
}

func buildBridges(ctx context.Context, s Session, w Write) error {
	service, renamed, err := renamedPorts(w)
	if err != nil || len(renamed) == 0 {
		return err
	}
	if w.Preview {
		for old, port := range renamed {
			if port.TargetPort.StrVal == port.Name && old != "" {
				s.Warn(fmt.Sprintf("The Service now leads to the port named %q. Old pods that call it %q get no more requests, even if the release fails. "+
					"For the main port, pass WithPortName(%[1]q) for one update first.", port.Name, old))
			}
		}
		return nil
	}
	return s.precaution(ctx, "keep the Service answering while its port is renamed", func() error {
		all := cluster.EndpointSlices.In(s.Cluster, service.Namespace)
		listed, err := deleteBridges(ctx, s, service)
		for _, bridge := range bridgesFor(service, listed, renamed) {
			if err == nil {
				_, err = all.Create(ctx, &bridge, stored.ReleaseManager)
			}
		}
		if err != nil {
			return err
		}
		return sleep(ctx, proxyLag)
	})
}

func bridgesFor(service *corev1.Service, listed []discoveryv1.EndpointSlice, renamed map[string]corev1.ServicePort) (bridges []discoveryv1.EndpointSlice) {
	for _, slice := range listed {
		var ports []discoveryv1.EndpointPort
		for _, port := range slice.Ports {
			if next, is := renamed[ptr.Deref(port.Name, "")]; is {
				ports = append(ports, discoveryv1.EndpointPort{Name: &next.Name, Protocol: port.Protocol, Port: port.Port, AppProtocol: next.AppProtocol})
			}
		}
		for _, endpoint := range slice.Endpoints {
			if pod := endpoint.TargetRef; ports != nil && pod != nil && pod.Kind == "Pod" && ptr.Deref(endpoint.Conditions.Ready, true) {
				bridges = append(bridges, discoveryv1.EndpointSlice{
					ObjectMeta: metav1.ObjectMeta{
						GenerateName:    service.Name + "-renamed-",
						Labels:          map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: stored.Library},
						OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: pod.Kind, Name: pod.Name, UID: pod.UID}},
					},
					AddressType: slice.AddressType, Endpoints: []discoveryv1.Endpoint{endpoint}, Ports: ports,
				})
			}
		}
	}
	return bridges
}

func removeBridges(ctx context.Context, s Session, w Write) error {
	service, renamed, err := renamedPorts(w)
	if err != nil || len(renamed) == 0 {
		return err
	}
	return s.precaution(ctx, "remove the EndpointSlices "+service.Name+"-renamed-*, which go with their pods", func() error {
		// A slice without endpoints has no ports, so the old name is what to look for.
		_ = wait.PollUntilContextTimeout(ctx, pollInterval, bridgePatience, true, func(context.Context) (bool, error) { // They go either way.
			listed, err := cluster.EndpointSlices.In(s.Cluster, service.Namespace).List(ctx, labels.Set{discoveryv1.LabelServiceName: service.Name})
			return len(bridgesFor(service, listed, renamed)) == 0, err
		})
		_, err := deleteBridges(context.WithoutCancel(ctx), s, service)
		return err
	})
}

// deleteBridges returns the Service's other slices.
func deleteBridges(ctx context.Context, s Session, service *corev1.Service) (others []discoveryv1.EndpointSlice, _ error) {
	all := cluster.EndpointSlices.In(s.Cluster, service.Namespace)
	listed, err := all.List(ctx, labels.Set{discoveryv1.LabelServiceName: service.Name})
	for _, slice := range listed {
		if slice.Labels[discoveryv1.LabelManagedBy] != stored.Library {
			others = append(others, slice)
		} else if failure := all.Delete(ctx, slice.Name, slice.UID); !apierrors.IsNotFound(failure) {
			err = errors.Join(err, failure)
		}
	}
	return others, err
}
