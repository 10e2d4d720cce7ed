package checks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// networkLag is how long nodes and proxies get to learn of a new NetworkPolicy or Service. Neither has a status that tells.
const networkLag = 6 * time.Second

var policies = cluster.Resource[networkingv1.NetworkPolicy]{Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"}

// InMesh says that the pod has Istio's sidecar, whose callers use mutual TLS only for the address of a Service.
func InMesh(pod corev1.Pod) bool {
	return slices.ContainsFunc(workload.Containers(&pod.Spec), func(c corev1.Container) bool { return c.Name == "istio-proxy" })
}

// expose returns the URL at which a Job can reach the target, once it can. A worker has none. The caller calls remove, even after an error.
func (c Checker) expose(ctx context.Context, target *corev1.Pod) (url string, remove func(), err error) {
	switch {
	case c.Port == 0:
		return "", func() {}, nil
	case !InMesh(*target):
		return c.address(target), func() {}, c.awaitPolicies(ctx, target)
	}
	services := cluster.Services.In(c.Cluster, target.Namespace)
	service, err := services.Create(context.WithoutCancel(ctx), c.serviceFor(target), stored.ReleaseManager)
	if err != nil {
		return "", func() {}, err
	}
	remove = func() { _ = services.Delete(context.WithoutCancel(ctx), service.Name, service.UID) } // It goes with the pod too.
	return fmt.Sprintf("http://%s.%s.svc:%d", service.Name, service.Namespace, c.Port), remove, session.Sleep(ctx, networkLag)
}

// serviceFor selects by all of the target's labels. One of those names its revision, so no old pod answers.
func (c Checker) serviceFor(target *corev1.Pod) *corev1.Service {
	port := intstr.FromInt(c.Port)
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: c.Metadata.GenerateName + "check-", Labels: c.Metadata.Labels,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: target.Name, UID: target.UID}},
		},
		// A mesh reads the protocol from the port's name.
		Spec: corev1.ServiceSpec{Selector: target.Labels, Ports: []corev1.ServicePort{
			{Name: cmp.Or(workload.PortOf(&target.Spec, port).Name, "main"), Port: port.IntVal, TargetPort: port},
		}},
	}
}

// awaitPolicies waits until the target's NetworkPolicies, which may only just have admitted the Job, have been in place for a while.
func (c Checker) awaitPolicies(ctx context.Context, target *corev1.Pod) error {
	return c.Cluster.Use(func(conn *cluster.Connection) error {
		all, err := policies.In(c.Cluster, target.Namespace).List(ctx, nil)
		if err != nil && !cluster.Denied(err) { // An update that may not list policies is unlikely to have just written one.
			return err
		}
		var left time.Duration
		for _, policy := range all {
			if selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector); err == nil && selector.Matches(labels.Set(target.Labels)) {
				left = max(left, session.LastWrite(&policy).Add(networkLag).Sub(conn.Now()))
			}
		}
		return session.Sleep(ctx, min(left, networkLag))
	})
}
