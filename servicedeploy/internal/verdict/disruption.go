package verdict

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// disruptions put the reasons of a DisruptionTarget condition into words.
var disruptions = map[string]string{
	"EvictionByEvictionAPI":  "the pod was evicted, as by a drain",
	"PreemptionByScheduler":  "the pod was preempted by a more important one",
	"DeletionByTaintManager": "the pod was evicted from a node that is lost or tainted",
	"DeletionByPodGC":        "the pod's node is gone",
	"TerminationByKubelet":   "the pod was evicted by its node",
}

// nodeEndings are a kubelet's reasons for ending a pod that say nothing about the pod.
var nodeEndings = []string{"NodeShutdown", "Shutdown", "Terminated", "NodeLost", "Preempting"}

// disruption reports a pod that the cluster has taken away, or is taking. A pod that
// is evicted for exceeding a limit of its own has none of these signs.
func disruption(pod *corev1.Pod) (Finding, bool) {
	f := Finding{Reason: Disrupted, Pod: pod, grace: waitopts.Forever, mayHavePassed: true}
	status := pod.Status
	switch target := podCondition(pod, corev1.DisruptionTarget); {
	case target.Status == corev1.ConditionTrue:
		f.Message, f.Detail = cmp.Or(disruptions[target.Reason], "the pod was evicted"), Join(target.Reason, target.Message)
	case slices.Contains(nodeEndings, status.Reason):
		f.Message, f.Detail = "the pod was evicted by its node", Join(status.Reason, status.Message)
	case strings.HasPrefix(status.Reason, "OutOf") || status.Reason == Evicted && !evicted(pod):
		f.Message, f.Detail = "the pod's node had no room for it after all", Join(status.Reason, status.Message)
	case nodeIsLost(pod):
		f.Message, f.warns = "the pod's node "+pod.Spec.NodeName+" has stopped answering", true
	case ended(pod) && slices.ContainsFunc(ContainersOf(pod), func(c Container) bool { return endedWithNode(c.Status.State.Terminated) }):
		f.Message = "the pod's node " + pod.Spec.NodeName + " has restarted"
	default:
		return Finding{}, false
	}
	f.Hint = f.Message
	return f, true
}

// Disruption says how the cluster has taken a pod away, as in "the pod was evicted by its node", or returns "".
func Disruption(pod *corev1.Pod) string {
	f, _ := disruption(pod)
	return f.Message
}

func disrupted(pod *corev1.Pod) bool {
	_, is := disruption(pod)
	return is
}

// nodeIsLost recognizes a pod whose node has stopped answering: the node controller turns Ready to False and touches
// nothing else, while a kubelet always gives a reason. DisruptionTarget follows only minutes later, and for a DaemonSet never.
func nodeIsLost(pod *corev1.Pod) bool {
	ready := podCondition(pod, corev1.PodReady)
	return ready.Status == corev1.ConditionFalse && ready.Reason == "" &&
		podCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
}

// endedWithNode recognizes what a runtime says of a container that it finds dead after a reboot. exit may be nil.
func endedWithNode(exit *corev1.ContainerStateTerminated) bool {
	return exit != nil && exit.Reason == "Unknown" && exit.ExitCode == 255
}
