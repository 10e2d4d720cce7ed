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
	// Endpoints follow ready pods within moments, so they are read often at first, and seldom once a warning is due.
	firstRoutingPoll, routingPoll, slowRoutingPoll = 20 * time.Millisecond, 200 * time.Millisecond, 2 * time.Second
)

// Routing holds a ready workload back until its Services lead to its pods.
type Routing struct {
	Services []string
	// LeaveProxies, if set, is given the time that the proxies still need, and the verdict does not wait for that.
	LeaveProxies func(time.Duration)
	// ready is when the workload became ready, and listed is when its pods were
	// first seen as endpoints.
	ready, listed time.Time
}

// Reset starts the wait for endpoints over. Call it when the workload is not ready.
func (r *Routing) Reset() { r.ready, r.listed = time.Time{}, time.Time{} }

// Hold makes a ready verdict unready while a call through a Service could still be refused.
// If the caller may not read the Services' endpoints, only the proxies' time is waited for.
func (r *Routing) Hold(a *Assessment, endpoints []discoveryv1.EndpointSlice, readable bool, now time.Time) {
	r.ready = cmp.Or(r.ready, now)
	hold := func(service string, until time.Time) {
		a.Ready, a.Status = false, a.Status+", waiting for Service "+service+" to route to them"
		a.RecheckAt(until)
	}
	for _, service := range r.Services {
		if !readable || lists(endpoints, service, a.Pods) {
			continue
		}
		ofService := func(slice discoveryv1.EndpointSlice) bool {
			return slice.Labels[discoveryv1.LabelServiceName] == service
		}
		switch {
		case now.Sub(r.ready) < warnAfter:
			hold(service, now.Add(min(firstRoutingPoll+now.Sub(r.ready), routingPoll)))
		case slices.ContainsFunc(endpoints, ofService):
			f := Finding{Reason: NoEndpoints, Message: "Service " + service + " does not list the ready pods: check its selector"}
			a.Findings, a.Lasting = slices.Insert(a.Findings, 0, f), append(a.Lasting, f)
			hold(service, now.Add(slowRoutingPoll))
		default:
			// Kubernetes keeps no slices for some Services, such as one of type ExternalName.
			a.Caveat = "Service " + service + " has no EndpointSlices: check that it exists and has a selector"
			continue
		}
		r.listed = time.Time{}
		return
	}

	r.listed = cmp.Or(r.listed, now)
	// Times in objects are rounded down to the second.
	changed := lastChange(endpoints, a.Pods).Add(time.Second)
	if until := earlier(r.listed, changed).Add(proxyLag); r.LeaveProxies != nil {
		r.LeaveProxies(until.Sub(now))
	} else if until.After(now) {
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
func lastChange(all []discoveryv1.EndpointSlice, pods []*corev1.Pod) (last time.Time) {
	for _, pod := range pods {
		last = later(last, podCondition(pod, corev1.PodReady).LastTransitionTime.Time)
	}
	for _, slice := range all {
		last = later(last, slice.CreationTimestamp.Time)
		for _, entry := range slice.ManagedFields {
			last = later(last, ptr.Deref(entry.Time, metav1.Time{}).Time)
		}
	}
	return last
}
