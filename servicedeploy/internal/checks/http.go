package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
)

const (
	// mostRequested is how many pods get a check's request.
	mostRequested = 5
	maxBody       = 1 << 20
	// maxExcerpt is how much of a body is masked for a report.
	maxExcerpt = 8 << 10
)

func newClient(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{DialContext: dial, DisableKeepAlives: true},
		CheckRedirect: noRedirect,
	}
}

func noRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func (c Checker) portOf(spec checkspec.Spec) int { return ptr.Deref(spec.HTTP.Port, c.Port) }

func (c Checker) request(ctx context.Context, spec checkspec.Spec, pods []corev1.Pod) *miss {
	for i := range pods[:min(len(pods), mostRequested)] {
		way := &way{cluster: c.Cluster, pod: &pods[i]}
		if m := way.judge(way.request(ctx, spec, c.portOf(spec))); m != nil {
			m.pod = way.pod
			return m
		}
	}
	return nil
}

// request opens the port forward first, so that the time for that does not count against the check's timeout.
func (w *way) request(ctx context.Context, spec checkspec.Spec, port int) *miss {
	conn, err := w.dial(ctx, port)
	if err != nil {
		return &miss{} // judge fills in the cause, which dial has noted.
	}
	defer conn.Close()
	client := newClient(func(context.Context, string, string) (net.Conn, error) { return conn, nil })
	began := time.Now()
	m := probe(ctx, client, "http://"+net.JoinHostPort(w.pod.Status.PodIP, strconv.Itoa(port)), spec)
	// After a timeout, dial again to tell a dead node from an app that hangs. If that fails, judge reports trouble.
	if m != nil && time.Since(began) >= spec.Limit() {
		if again, err := w.dial(ctx, port); err == nil {
			_ = again.Close()
		}
	}
	return m
}

// answer is a response that has been read.
type answer struct {
	status int
	header http.Header
	// body is cut after maxBody+1 bytes.
	body string
	took time.Duration
}

func probe(ctx context.Context, client *http.Client, base string, spec checkspec.Spec) *miss {
	ctx, cancel := context.WithTimeout(ctx, spec.Limit())
	defer cancel()
	want := spec.HTTP
	got, err := send(ctx, client, cmp.Or(want.Method, http.MethodGet), base+want.Path, want.Header, want.Body)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil:
		return &miss{expected: fmt.Sprintf("an answer within %s", spec.Limit()), got: "none"}
	case err != nil:
		return &miss{expected: "an answer", got: "none", gotText: withoutURL(err)}
	default:
		return got.compare(want)
	}
}

func send(ctx context.Context, client *http.Client, method, url string, header http.Header, body string) (answer, error) {
	// The clock starts once the way through the API server is open.
	var sent time.Time
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent = time.Now() }})
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	maps.Copy(request.Header, header)
	request.Host = header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	return answer{response.StatusCode, response.Header, string(content), time.Since(sent)}, err
}

func (a answer) excerpt() string {
	if len(a.body) > maxExcerpt {
		return a.body[:maxExcerpt] + redact.Gap
	}
	return a.body
}

func (a answer) compare(want *checkspec.HTTP) *miss {
	status := fmt.Sprint("status ", a.status)
	if want.Statuses == nil && a.status/100 != 2 {
		return &miss{expected: "a status from 200 to 299", got: status, gotText: a.excerpt()}
	}
	if want.Statuses != nil && !slices.Contains(want.Statuses, a.status) {
		anyOf := strings.ReplaceAll(strings.Trim(fmt.Sprint(want.Statuses), "[]"), " ", " or ")
		return &miss{expected: "status " + anyOf, got: status, gotText: a.excerpt()}
	}
	for _, name := range slices.Sorted(maps.Keys(want.AnswerHeader)) {
		values := a.header.Values(name)
		for _, text := range want.AnswerHeader[name] {
			if slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, text) }) {
				continue
			}
			m := &miss{expected: "a header " + name + " with", expectedText: "`" + text + "`", got: "none"}
			if values != nil {
				m.got, m.gotText = "another value", strings.Join(values, ", ")
			}
			return m
		}
	}
	for _, text := range want.Texts {
		if strings.Contains(a.body, text) {
			continue
		}
		m := &miss{expected: "a body with", expectedText: "`" + text + "`", got: status, gotText: a.excerpt()}
		if a.body == "" {
			m.got += " and no body"
		} else if len(a.body) > maxBody {
			m.got += " and a body of which only the first MiB is searched"
		}
		return m
	}
	if want.Within != nil && a.took > *want.Within {
		took := a.took.Round(100 * time.Microsecond)
		return &miss{expected: fmt.Sprintf("an answer within %s", *want.Within), got: fmt.Sprintf("one after %s", took)}
	}
	return nil
}
