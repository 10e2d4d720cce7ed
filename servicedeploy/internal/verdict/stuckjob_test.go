package verdict

import (
	"testing"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestJobIsStuck(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	exited := func(code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
	}
	type states = map[string]corev1.ContainerState
	for name, c := range map[string]struct {
		declared []string
		retries  int32
		inPlace  bool
		pods     []states
		want     bool
	}{
		"no pods":                   {declared: []string{"app"}},
		"the work runs":             {declared: []string{"app"}, pods: []states{{"app": running, "mesh": running}}},
		"the work has yet to start": {declared: []string{"app"}, pods: []states{{"app": {}, "mesh": running}}},
		"the work failed": {
			declared: []string{"app"}, retries: 6, pods: []states{{"app": exited(1), "mesh": running}}, want: true,
		},
		"the work is done":           {declared: []string{"app"}, pods: []states{{"app": exited(0), "mesh": running}}, want: true},
		"the work restarts in place": {declared: []string{"app"}, inPlace: true, pods: []states{{"app": exited(1), "mesh": running}}},
		"the proxy has ended too":    {declared: []string{"app"}, pods: []states{{"app": exited(1), "mesh": exited(0)}}},
		"another pod works": {
			declared: []string{"app"}, pods: []states{{"app": exited(1), "mesh": running}, {"app": running, "mesh": running}},
		},
		"a declared proxy, no retry": {
			declared: []string{"app", "mesh"}, pods: []states{{"app": exited(1), "mesh": running}}, want: true,
		},
		"a declared proxy, with a retry": {
			declared: []string{"app", "mesh"}, retries: 1, pods: []states{{"app": exited(1), "mesh": running}},
		},
		"only a helper failed": {declared: []string{"app", "mesh"}, pods: []states{{"app": running, "mesh": exited(1)}}},
	} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{UID: "job"}, Spec: batchv1.JobSpec{BackoffLimit: &c.retries}}
		for _, name := range c.declared {
			job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, corev1.Container{Name: name})
		}
		pods := make([]corev1.Pod, len(c.pods))
		for i, containers := range c.pods {
			pod := &pods[i]
			pod.OwnerReferences = []metav1.OwnerReference{{UID: "job", Controller: new(true)}}
			pod.Spec.RestartPolicy = corev1.RestartPolicyNever
			if c.inPlace {
				pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
			}
			for _, name := range []string{"mesh", "app"} {
				pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name})
				pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
					corev1.ContainerStatus{Name: name, State: containers[name]})
			}
		}
		assert.Equal(t, c.want, JobIsStuck(job, pods), name)
	}
}
