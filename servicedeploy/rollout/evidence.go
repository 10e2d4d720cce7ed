package rollout

import (
	"context"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/redact"
)

const (
	logLines    = 20
	maxLogBytes = 128 << 10
)

// evidence is what is fetched for a report. Its text is not masked yet.
type evidence struct {
	logs   string
	events []corev1.Event
	// masker knows all the pod's secrets, unless secretsErr is set.
	masker                         *redact.Masker
	logsErr, eventsErr, secretsErr error
}

func (w *wait) collect(ctx context.Context, f finding) evidence {
	ev := evidence{masker: w.masker}
	var fetches sync.WaitGroup
	if f.pod != nil {
		var started time.Time
		for _, c := range containersOf(f.pod) {
			if c.spec.Name == f.Container {
				started = c.started(f.logs)
			}
		}
		fetches.Go(func() { ev.masker, ev.secretsErr = w.maskerFor(ctx, f.pod, started) })
	}
	if f.logs != noLogs {
		fetches.Go(func() { ev.logs, ev.logsErr = w.lastOutput(ctx, f) })
	}
	if len(w.eventViews) > 0 && w.subject.uid != "" {
		warnings := w.eventViews[0]
		warnings.Started(ctx)
		ev.events = slices.DeleteFunc(valuesOf[corev1.Event](warnings.Objects()), func(e corev1.Event) bool {
			if f.pod != nil {
				return e.InvolvedObject.UID != f.pod.UID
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

// lastOutput tries the other run if the first has nothing: the kubelet may
// have restarted the container, or removed the older one, since the status.
func (w *wait) lastOutput(ctx context.Context, f finding) (string, error) {
	previous := f.logs == previousRun
	text, err := w.tail(ctx, f, previous)
	if text != "" || api.Denied(err) || f.ExitCode == nil {
		return text, err
	}
	if other, _ := w.tail(ctx, f, !previous); other != "" {
		return other, nil
	}
	return "", err
}

func (w *wait) tail(ctx context.Context, f finding, previous bool) (string, error) {
	request := logRequest(f.pod, f.Container)
	request.Query.Set("tailLines", strconv.Itoa(logLines))
	request.Query.Set("previous", strconv.FormatBool(previous))
	body, err := w.client.Open(ctx, request)
	if err != nil {
		return "", err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(io.LimitReader(body, maxLogBytes))
	if err != nil {
		return "", &api.Error{Request: request, Err: err}
	}
	// The kubelet says this with a 200.
	if strings.HasPrefix(string(data), "unable to retrieve container logs for ") {
		return "", nil
	}
	return string(data), nil
}

func logRequest(pod *corev1.Pod, container string) api.Request {
	return api.Request{
		Resource: podSource.resource, Namespace: pod.Namespace, Name: pod.Name, Subresource: "log",
		Query: url.Values{"container": {container}},
	}
}
