package workload

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAPodThatHoldsUpTheReleaseIsDeleted(t *testing.T) {
	now := time.Now()
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "db"},
		Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3)), UpdateStrategy: appsv1.StatefulSetUpdateStrategy{
			RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))},
		}},
		Status: appsv1.StatefulSetStatus{CurrentRevision: "passed", UpdateRevision: "next"},
	}
	pod := func(name, revision string, ready corev1.ConditionStatus, since time.Duration) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: revision},
				OwnerReferences: []metav1.OwnerReference{{UID: set.UID, Controller: new(true)}},
			},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready,
				LastTransitionTime: metav1.NewTime(now.Add(-since))}}},
		}
	}
	up := func(name, revision string) corev1.Pod { return pod(name, revision, corev1.ConditionTrue, time.Hour) }
	down := func(name, revision string) corev1.Pod { return pod(name, revision, corev1.ConditionFalse, time.Hour) }
	first, foreign := up("db-0", "passed"), down("db-1", "failed")
	foreign.OwnerReferences = nil
	for name, c := range map[string]struct {
		pods []corev1.Pod
		want []string
	}{
		"broken by a failed release": {[]corev1.Pod{pod("db-2", "failed", corev1.ConditionFalse, 0)}, []string{"db-2"}},
		"to be scaled away":          {[]corev1.Pod{down("db-3", "next")}, []string{"db-3"}},
		"one at a time":              {[]corev1.Pod{first, down("db-1", "passed"), down("db-2", "passed")}, []string{"db-1"}},
		"down because of this one":   {[]corev1.Pod{first, down("db-1", "passed"), down("db-2", "next")}, nil},
		"after one that is missing":  {[]corev1.Pod{first, down("db-2", "passed")}, nil},
		"serving":                    {[]corev1.Pod{first, up("db-1", "failed")}, nil},
		"just restarting":            {[]corev1.Pod{first, pod("db-1", "passed", corev1.ConditionFalse, time.Second)}, nil},
		"below the partition":        {[]corev1.Pod{down("db-0", "passed")}, nil},
		"of another owner":           {[]corev1.Pod{first, foreign}, nil},
	} {
		assert.Equal(t, c.want, Names(blockers(set, c.pods, time.Minute, now)), name)
	}
}
