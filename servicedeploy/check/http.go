package check

import (
	"net/http"
	"slices"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
)

// HTTPCheck is a request to the new pods.
type HTTPCheck struct{ sealed }

// HTTP sends a GET for path, which may have a query, to the main port of up to five new pods. It passes
// on a status from 200 to 299. The request goes through the API server, as kubectl port-forward does.
// That reaches only the pod's localhost, so use [Command] under gVisor, or for an app that listens only on the pod's IP.
func HTTP(path string) HTTPCheck { return HTTPCheck{}.with(func(h *checkspec.HTTP) { h.Path = path }) }

func (c HTTPCheck) with(change func(*checkspec.HTTP)) HTTPCheck {
	return HTTPCheck{checkspec.Edit(c, func(s *checkspec.Spec) { s.HTTP = changed(s.HTTP, change) })}
}

// Method sets the request's method.
func (c HTTPCheck) Method(method string) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.Method = method })
}

// Header adds a header to the request. Its value is masked like a secret, except for Host, Accept and Content-Type.
func (c HTTPCheck) Header(name, value string) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.Header = withEntry(h.Header, name, value) })
}

// Body sets the request's body.
func (c HTTPCheck) Body(body string) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.Body = body })
}

// Port sends the request to another port of the pod. A worker's check needs one.
func (c HTTPCheck) Port(port int) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.Port = &port })
}

// Status sets the statuses that pass. A redirect is not followed.
func (c HTTPCheck) Status(status int, more ...int) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.Statuses = append([]int{status}, more...) })
}

// Contains adds a text that must be in the first MiB of the answer's body.
func (c HTTPCheck) Contains(text string) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.Texts = append(slices.Clip(h.Texts), text) })
}

// HasHeader adds a header that the answer must have, with a value that contains text.
func (c HTTPCheck) HasHeader(name, text string) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.AnswerHeader = withEntry(h.AnswerHeader, name, text) })
}

// Within bounds the time from sending the request to the end of the answer. That includes one round
// trip from the machine that runs Pulumi to the pod.
func (c HTTPCheck) Within(limit time.Duration) HTTPCheck {
	return c.with(func(h *checkspec.HTTP) { h.Within = &limit })
}

// Attempts sets how often the request may fail in a row, a second apart, before the check does. The default is 1.
func (c HTTPCheck) Attempts(count int) HTTPCheck { return HTTPCheck{attempts(c, count)} }

// Timeout bounds one attempt. The default is 10 seconds.
func (c HTTPCheck) Timeout(limit time.Duration) HTTPCheck { return HTTPCheck{timeout(c, limit)} }

func withEntry(header http.Header, name, value string) http.Header {
	if header = header.Clone(); header == nil {
		header = http.Header{}
	}
	header.Add(name, value)
	return header
}
