//go:build e2e

package stack

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// Fault is what a [Proxy] does to one of the library's requests. The zero value leaves it alone.
type Fault string

// The faults. One that says "after" lets the API server act on the request first.
const (
	// Throttle answers 429, with a Retry-After of one second.
	Throttle Fault = "429"
	// FailBefore answers 500, and FailAfter 504.
	FailBefore Fault = "500 before"
	FailAfter  Fault = "504 after"
	// CutBefore and CutAfter close the connection without an answer.
	CutBefore Fault = "cut before"
	CutAfter  Fault = "cut after"
	// CutMidway closes it once the answer has begun. A watch ends within its first event, or
	// after a second without one. A port forward ends when the first data has gone to the pod.
	CutMidway Fault = "cut midway"
	// Forbid answers 403, as RBAC, a quota or an admission policy does. It is not in AllFaults.
	Forbid Fault = "403"
)

// AllFaults are those that a retry can overcome.
var AllFaults = []Fault{Throttle, FailBefore, FailAfter, CutBefore, CutAfter, CutMidway}

// Faults chooses the fault for each request. A proxy never calls it concurrently.
type Faults func(*http.Request) Fault

// AtRate gives a share of the requests, such as 0.05, one of [AllFaults]. The seed decides which.
func AtRate(seed uint64, rate float64) Faults {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(*http.Request) Fault {
		if random.Float64() >= rate {
			return ""
		}
		return AllFaults[random.IntN(len(AllFaults))]
	}
}

// InTurn gives the requests with a method, and with a text in their URL, one of the faults each, until none is left.
// The text of a watch is "watch=true", and that of a port forward "/portforward". Both are a GET.
func InTurn(method, text string, faults ...Fault) Faults {
	return func(r *http.Request) (next Fault) {
		if len(faults) > 0 && r.Method == method && strings.Contains(r.URL.RequestURI(), text) {
			next, faults = faults[0], faults[1:]
		}
		return next
	}
}

// Inject replaces the proxy's faults. The first that chooses one for a request decides. The provider's requests get none.
func (p *Proxy) Inject(faults ...Faults) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.faults = faults
}

func (p *Proxy) choose(r *http.Request) Fault {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, faults := range p.faults {
		if fault := faults(r); fault != "" {
			p.counts.Faults = append(p.counts.Faults, fmt.Sprintf("%s: %s %s", fault, r.Method, r.URL.RequestURI()))
			return fault
		}
	}
	return ""
}

var errCut = errors.New("the proxy cut the connection")

// faulty is the proxy's way to the API server.
type faulty struct {
	next  http.RoundTripper
	proxy *Proxy
}

func (f faulty) RoundTrip(r *http.Request) (*http.Response, error) {
	if !fromLibrary(r) {
		return f.next.RoundTrip(r)
	}
	fault := f.proxy.choose(r)
	switch fault {
	case Throttle:
		return refusal(http.StatusTooManyRequests, "TooManyRequests"), nil
	case FailBefore:
		return refusal(http.StatusInternalServerError, "InternalError"), nil
	case Forbid:
		return refusal(http.StatusForbidden, "Forbidden"), nil
	case CutBefore:
		return nil, errCut
	}
	response, err := f.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	switch fault {
	case FailAfter:
		_ = response.Body.Close()
		return refusal(http.StatusGatewayTimeout, "Timeout"), nil
	case CutAfter:
		_ = response.Body.Close()
		return nil, errCut
	case CutMidway:
		if socket, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
			response.Body = &cutSocket{ReadWriteCloser: socket}
		} else {
			response.Body = cutBody{response.Body}
		}
	}
	return response, nil
}

func refusal(code int, reason string) *http.Response {
	status := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"injected fault"}`,
		code, reason)
	header := http.Header{"Content-Type": {"application/json"}}
	if code == http.StatusTooManyRequests {
		header.Set("Retry-After", "1")
	}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(status))}
}

// cutBody ends with an error after one byte, or after a second.
type cutBody struct{ io.ReadCloser }

func (b cutBody) Read(into []byte) (int, error) {
	defer time.AfterFunc(time.Second, func() { _ = b.Close() }).Stop()
	n, _ := b.ReadCloser.Read(into[:1])
	return n, errCut
}

// cutSocket closes after its first write. The answer to that does not get through, however fast it comes.
type cutSocket struct {
	io.ReadWriteCloser
	written atomic.Bool
}

func (s *cutSocket) Read(into []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(into)
	if s.written.Load() {
		return 0, errCut
	}
	return n, err
}

func (s *cutSocket) Write(data []byte) (int, error) {
	s.written.Store(true)
	n, _ := s.ReadWriteCloser.Write(data)
	_ = s.Close()
	return n, errCut
}
