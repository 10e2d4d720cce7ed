package suspend

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func ownedBy(uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{UID: uid, Controller: new(true)}}
}

func pod(name string, changes ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{TypeMeta: metav1.TypeMeta{Kind: "Pod"}}
	p.Name, p.OwnerReferences, p.Status.Phase = name, ownedBy("workload"), corev1.PodRunning
	for _, change := range changes {
		change(p)
	}
	return p
}

func ready(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}
func terminating(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
func failed(p *corev1.Pod)      { p.Status.Phase = corev1.PodFailed }

func TestLivePods(t *testing.T) {
	pods := livePods([]corev1.Pod{
		*pod("up"),
		*pod("evicted", failed),
		*pod("going", failed, terminating),
		*pod("held", terminating, func(p *corev1.Pod) { p.Finalizers = []string{"backup"} }),
		*pod("foreign", func(p *corev1.Pod) { p.OwnerReferences = ownedBy("other") }),
		*pod("bare", func(p *corev1.Pod) { p.OwnerReferences = nil }),
	}, []object{*scalable(0)})
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	assert.Equal(t, []string{"going", "held", "up"}, names)
}

func TestStalledPod(t *testing.T) {
	ordered, parallel := scalable(0), scalable(0)
	ordered.Kind, parallel.Kind = StatefulSet, StatefulSet
	parallel.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	stalled := []*corev1.Pod{pod("db-10"), pod("db-9")}

	assert.Equal(t, stalled[0], stalledPod(ordered, stalled))
	assert.Nil(t, stalledPod(parallel, stalled))
	assert.Nil(t, stalledPod(scalable(0), stalled))
	assert.Nil(t, stalledPod(ordered, []*corev1.Pod{pod("db-0", ready), pod("db-1")}))
	assert.Nil(t, stalledPod(ordered, []*corev1.Pod{pod("db-0"), pod("db-1"), pod("db-2", ready)}))
	assert.Nil(t, stalledPod(ordered, []*corev1.Pod{pod("db-0"), pod("db-1", terminating)}))
}
