package verdict

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const (
	// proxyLag is how long a node's proxy is given to act on an endpoint, because the
	// API does not show when it has. By default kube-proxy syncs at most once a second.
	proxyLag = 1500 * time.Millisecond
	// routingPatience bounds the wait for endpoints. A Service that does not select
	// the pods never lists them, and that is no fault of the rollout.
	routingPatience = 20 * time.Second
	routingPoll     = 200 * time.Millisecond
)

// Routing holds a ready workload back until its Services lead to its pods.
type Routing struct {
	Services []string
	// ready is when the workload became ready, and listed is when its pods were
	// first seen as endpoints.
	ready, listed time.Time
}

// Endpoints is one look at the Services' EndpointSlices.
type Endpoints struct {
	Slices []discoveryv1.EndpointSlice
	// Failed says that they could not be read, and Hopeless that they never can be.
	Failed, Hopeless bool
}

// Reset starts the wait for endpoints over. Call it when the workload is not ready.
func (r *Routing) Reset() { r.ready, r.listed = time.Time{}, time.Time{} }

// Hold makes a ready verdict unready while a call through a Service could still be refused.
func (r *Routing) Hold(a *Assessment, endpoints Endpoints, now time.Time) {
	r.ready = cmp.Or(r.ready, now)
	hold := func(service string, until time.Time) {
		a.Ready, a.Status = false, a.Status+", waiting for Service "+service+" to route to them"
		a.RecheckAt(until)
	}
	for _, service := range r.Services {
		if endpoints.Hopeless || lists(endpoints.Slices, service, a.Pods) {
			continue
		}
		r.listed = time.Time{}
		if now.Sub(r.ready) < routingPatience {
			hold(service, now.Add(routingPoll))
		} else if !endpoints.Failed {
			a.Caveat = "Service " + service + " does not list its pods as ready endpoints: check the Service's selector"
		}
		return
	}

	r.listed = cmp.Or(r.listed, now)
	// Times in objects are rounded down to the second.
	changed := lastChange(endpoints.Slices, a.Pods).Add(time.Second)
	if until := slices.MinFunc([]time.Time{r.listed, changed}, time.Time.Compare).Add(proxyLag); until.After(now) {
		hold(r.Services[0], until)
	}
}

// lists says whether each ready pod is a ready endpoint of the Service.
func lists(all []discoveryv1.EndpointSlice, service string, pods []*corev1.Pod) bool {
	ready := map[types.UID]bool{}
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			if slice.Labels[discoveryv1.LabelServiceName] == service &&
				endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Ready, true) {
				ready[endpoint.TargetRef.UID] = true
			}
		}
	}
	return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return podReady(pod) && !ready[pod.UID] })
}

// lastChange is when a pod last became ready, or a slice was last written.
func lastChange(all []discoveryv1.EndpointSlice, pods []*corev1.Pod) time.Time {
	times := []time.Time{{}}
	for _, pod := range pods {
		times = append(times, podCondition(pod, corev1.PodReady).LastTransitionTime.Time)
	}
	for _, slice := range all {
		times = append(times, slice.CreationTimestamp.Time)
		for _, entry := range slice.ManagedFields {
			times = append(times, ptr.Deref(entry.Time, metav1.Time{}).Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
