package traffic

import (
	"context"
	"errors"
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
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
)

// bridgePatience bounds the wait for the controller to list the pods under a new name.
const bridgePatience = 20 * time.Second

// RenamePorts keeps a Service answering while one of its ports gets another name. A proxy finds the endpoints of a
// port by its name, and refuses connections from the Service's write until the controller has renamed those too. So
// for that time, bridges list the pods under the new name. Each belongs to its pod, in case the update is killed.
var RenamePorts = steps.Steps{BeforeWrite: []steps.Step{buildBridges}, AfterWrite: []steps.Step{removeBridges}}

// renamedPorts maps each old name to the port that has taken its number.
func renamedPorts(w steps.Write) (*corev1.Service, map[string]corev1.ServicePort, error) {
	before, beforeErr := session.Decode[corev1.Service](w.SentBefore)
	next, nextErr := session.Decode[corev1.Service](w.Sent)
	renamed := map[string]corev1.ServicePort{}
	for _, old := range before.Spec.Ports {
		for _, port := range next.Spec.Ports {
			if samePort(port, old) && port.Name != old.Name {
				renamed[old.Name] = port
			}
		}
	}
	return next, renamed, errors.Join(beforeErr, nextErr)
}

func buildBridges(ctx context.Context, s session.Session, w steps.Write) error {
	service, renamed, err := renamedPorts(w)
	if err != nil || len(renamed) == 0 || w.Preview {
		return err
	}
	return s.Precaution(ctx, "keep the Service answering while its port is renamed", func() error {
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
		return session.Sleep(ctx, session.ProxyLag)
	})
}

func bridgesFor(
	service *corev1.Service, listed []discoveryv1.EndpointSlice, renamed map[string]corev1.ServicePort,
) (bridges []discoveryv1.EndpointSlice) {
	for _, slice := range listed {
		var ports []discoveryv1.EndpointPort
		for _, port := range slice.Ports {
			if next, is := renamed[ptr.Deref(port.Name, "")]; is {
				port.Name, port.AppProtocol = &next.Name, next.AppProtocol
				ports = append(ports, port)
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

func removeBridges(ctx context.Context, s session.Session, w steps.Write) error {
	service, renamed, err := renamedPorts(w)
	if err != nil || len(renamed) == 0 {
		return err
	}
	return s.Precaution(ctx, "remove the EndpointSlices "+service.Name+"-renamed-*, which go with their pods", func() error {
		// A slice without endpoints has no ports, so the old name is what to look for. The bridges go even if it stays.
		_ = wait.PollUntilContextTimeout(ctx, session.PollInterval, bridgePatience, true, func(context.Context) (bool, error) {
			listed, err := cluster.EndpointSlices.In(s.Cluster, service.Namespace).List(ctx, labels.Set{discoveryv1.LabelServiceName: service.Name})
			return len(bridgesFor(service, listed, renamed)) == 0, err
		})
		_, err := deleteBridges(context.WithoutCancel(ctx), s, service)
		return err
	})
}

// deleteBridges returns the Service's other slices.
func deleteBridges(ctx context.Context, s session.Session, service *corev1.Service) (others []discoveryv1.EndpointSlice, _ error) {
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
