package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/podlog"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

// evidence holds the logs, events and secret values that are fetched for a report. Its text is not masked yet.
type evidence struct {
	logs   string
	events []corev1.Event
	// masker knows all the pod's secrets, unless secretsErr is set.
	masker                         *redact.Masker
	logsErr, eventsErr, secretsErr error
}

func (w *wait) collect(ctx context.Context, f verdict.Finding) evidence {
	ev := evidence{masker: w.masker(nil)}
	var fetches sync.WaitGroup
	if f.Pod != nil {
		fetches.Go(func() { ev.masker, ev.secretsErr = w.outputMasker(ctx, f) })
	}
	if f.Logs != verdict.NoRun {
		fetches.Go(func() { ev.logs, ev.logsErr = w.output.Tail(ctx, f) })
	}
	if len(w.eventViews) > 0 && w.subject.uid != "" {
		warnings := w.eventViews[0]
		warnings.Started(ctx)
		ev.events = slices.DeleteFunc(cluster.OfType[corev1.Event](warnings.Objects()), func(e corev1.Event) bool {
			if f.Pod != nil {
				return e.InvolvedObject.UID != f.Pod.UID
			}
			return e.InvolvedObject.UID != w.subject.uid
		})
		if len(ev.events) == 0 {
			ev.eventsErr = warnings.Err()
		}
	}
	fetches.Wait()
	return ev
}

// outputMasker reads the Secrets of a finding's pod. With an error, it must not be used on a container's output.
func (w *wait) outputMasker(ctx context.Context, f verdict.Finding) (*redact.Masker, error) {
	var started time.Time
	for _, c := range verdict.ContainersOf(f.Pod) {
		if c.Spec.Name == f.Container {
			started = c.Started(f.Logs)
		}
	}
	masker, err := w.output.MaskerFor(ctx, f.Pod, started)
	return masker.Sparing(w.subject.namespace, w.subject.name), err
}

// masker is for text that no container wrote. pod may be nil.
func (w *wait) masker(pod *corev1.Pod) *redact.Masker {
	return w.output.Masker(pod).Sparing(w.subject.namespace, w.subject.name)
}

func (w *wait) errorText(err error, limit int) string {
	return podlog.ErrorText(err, w.masker(nil), limit)
}
