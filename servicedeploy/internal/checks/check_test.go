package checks

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func (m *miss) String() string {
	if m == nil {
		return ""
	}
	return strings.Join(strings.Fields(fmt.Sprintln(m.expected, m.expectedText, "/", m.got, m.gotText)), " ")
}

func TestAnHTTPCheckJudgesTheAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/large":
			_, _ = io.WriteString(w, strings.Repeat(" ", maxBody+1)+"end")
		case "/hangs":
			<-r.Context().Done()
		default:
			w.Header().Set("X-Version", "v2.1")
			_, _ = fmt.Fprintln(w, r.Method, r.Host, r.URL.RawQuery, r.Header.Get("X-Key"), string(body))
		}
	}))
	defer server.Close()
	root := check.HTTP("/").Header("Host", "shop")
	for want, checks := range map[string][]check.HTTPCheck{
		"": {
			check.HTTP("/?a=1").Method(http.MethodPut).Header("Host", "shop").Header("X-Key", "k").Body("b").Contains("PUT shop a=1 k b"),
			root.HasHeader("x-version", "v2").Within(time.Hour), check.HTTP("/moved").Status(http.StatusOK, http.StatusFound),
		},
		"a status from 200 to 299 / status 302":             {check.HTTP("/moved").Method(http.MethodHead)},
		"status 201 or 202 / status 200 GET shop":           {root.Status(201, 202)},
		"a body with `PUT` / status 200 GET shop":           {root.Contains("GET").Contains("PUT")},
		"a body with `GET` / status 200 and no body":        {root.Method(http.MethodHead).Contains("GET")},
		"a header X-Version with `v3` / another value v2.1": {root.HasHeader("X-Version", "v3")},
		"a header X-None with `` / none":                    {root.HasHeader("X-None", "")},
		"an answer within 5ms / none":                       {check.HTTP("/hangs").Timeout(5 * time.Millisecond)},
	} {
		for _, c := range checks {
			assert.Equal(t, want, probe(t.Context(), newClient(nil), server.URL, checkspec.Open(c)).String())
		}
	}
	large := probe(t.Context(), newClient(nil), server.URL, checkspec.Open(check.HTTP("/large").Contains("end")))
	assert.Contains(t, large.String(), "only the first MiB is searched")
	slow := answer{status: http.StatusOK, took: 2 * time.Second}.compare(checkspec.Open(root.Within(time.Second)).HTTP)
	assert.Equal(t, "an answer within 1s / one after 2s", slow.String())
}

func TestAQueryNeverPassesWithoutANumber(t *testing.T) {
	// The query is the values that come back, and the pods follow a hash.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		values, pods, _ := strings.Cut(r.FormValue("query"), "#")
		assert.Equal(t, "a[.]b-1|a[.]b-2", pods)
		var series []string
		for value := range strings.FieldsSeq(values) {
			series = append(series, `{"value": [1, "`+value+`"]}`)
		}
		_, _ = fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [%s]}}`, strings.Join(series, ","))
	}))
	defer server.Close()
	for _, test := range []struct {
		values, samples, want string
		inconclusive          bool
	}{
		{"0 1", "5 5", "", false},
		{"0 1.5", "10", "at least 0 and at most 1 / 1.5", false},
		{"NaN -1", "10", "at least 0 and at most 1 / -1", false},
		{"+Inf", "10", "at least 0 and at most 1 / +Inf", false},
		{"", "10", "at least 0 and at most 1 / no data", true},
		{"0 NaN", "10", "at least 0 and at most 1 / NaN", true},
		{"7", "4 5", "at least 10 samples / 9", true},
		{"0", "NaN", "at least 10 samples / NaN", true},
		{"0", "", "at least 10 samples / 0", true},
	} {
		query := check.Prometheus(server.URL, test.values+"#$PODS").AtLeast(0).AtMost(1).MinSamples(10, test.samples+"#$PODS")
		m := measure(t.Context(), server.Client(), checkspec.Open(query).Prometheus, []string{"a.b-1", "a.b-2"})
		assert.Equal(t, test.want, m.String(), test)
		assert.Equal(t, test.inconclusive, m != nil && m.inconclusive, test)
	}
}

func TestOnlyAWholeAnswerFromPrometheusIsEvidence(t *testing.T) {
	const data = `"status": "success", "data": {"resultType": "scalar", "result": [1, "0"]}`
	for _, test := range []struct {
		status     int
		body, want string
		trouble    bool
	}{
		{200, data + `, "infos": ["advice"], "warnings": ["PromQL info: metric might not be a counter"]`, "", false},
		{200, data + `, "warnings": ["store eu-1 is down"]`, "the answer is partial; store eu-1 is down", true},
		{200, data + `, "isPartial": true`, "the answer is partial", true},
		{503, `"status": "error", "error": "query timed out"`, "status 503: query timed out", true},
		{400, `"status": "error", "error": "parse error"`, "status 400: parse error", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, "{"+test.body+"}")
		}))
		m := measure(t.Context(), server.Client(), checkspec.Open(check.Prometheus(server.URL, "$PODS").AtMost(1)).Prometheus, nil)
		server.Close()
		if test.want == "" {
			assert.Nil(t, m)
		} else {
			assert.Equal(t, &miss{expected: "a result from Prometheus", got: "none", gotText: test.want, trouble: test.trouble}, m)
		}
	}
}

func TestAQueryFollowsOnlyARedirectThatKeepsItWholeAndPrivate(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch first, _, _ := strings.Cut(r.URL.Path[1:], "/"); {
		case first == "moved":
			http.Redirect(w, r, "/", http.StatusPermanentRedirect)
		case first == "found":
			http.Redirect(w, r, "/", http.StatusFound)
		case first == "loop":
			http.Redirect(w, r, r.URL.Path, http.StatusPermanentRedirect)
		case r.FormValue("query") == "":
			http.Error(w, `{"status": "error", "error": "no query"}`, http.StatusBadRequest)
		default:
			_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "0"]}}`)
		}
	}))
	defer server.Close()
	ask := func(path string) *miss {
		return Checker{}.query(t.Context(), checkspec.Open(check.Prometheus(server.URL+path, "up $PODS").AtMost(1)), nil)
	}
	assert.Nil(t, ask("/moved"))
	for _, path := range []string{"/found", "/loop"} {
		m := ask(path)
		require.NotNil(t, m, path)
		assert.True(t, m.trouble, "a redirect says nothing about the release")
		assert.Contains(t, m.gotText, "a redirect that is not followed")
	}

	post := func(address string) *http.Request { return httptest.NewRequest(http.MethodPost, address, nil) }
	for _, test := range []struct {
		from, to string
		want     error
	}{
		{"http://metrics.test", "https://metrics.test:8443", nil},
		{"https://metrics.test", "http://metrics.test", http.ErrUseLastResponse},
		{"https://metrics.test", "https://login.test", http.ErrUseLastResponse},
	} {
		assert.Equal(t, test.want, safeRedirect(post(test.to), []*http.Request{post(test.from)}), test)
	}
}

func TestPrometheusMayHaveAPrivateCA(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "0"]}}`)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	query := check.Prometheus(server.URL, "$PODS").AtMost(1)
	without, with := checkspec.Open(query), checkspec.Open(query.CA(ca))

	assert.Contains(t, Checker{}.query(t.Context(), without, nil).String(), "which the check's CA can name")
	assert.Nil(t, Checker{}.query(t.Context(), with, nil))
	assert.Empty(t, with.Problems())
	assert.Equal(t, without.Fingerprint(), with.Fingerprint())
	assert.Contains(t, fmt.Sprint(checkspec.Open(query.CA("ca.pem")).Problems()), "not its path")
	assert.Contains(t, fmt.Sprint(checkspec.Open(check.Prometheus("http://a", "$PODS").AtMost(1).CA(ca)).Problems()), "https://")
	assert.Greater(t, with.Limit(), 3*time.Minute, "a rate needs a new pod to be found, and scraped twice")
}

func TestAFunctionCheck(t *testing.T) {
	run := func(r *sessiontest.Rig, c check.FuncCheck) *check.Error {
		r.Serve("1")
		live, err := workload.From(r.Serve("2"))
		require.NoError(t, err)
		checker := Checker{Jobs: workload.Jobs{Session: r.Session}, Workload: live, Options: rollout.Options{Mask: []string{"hunter2"}}}
		err = checker.RunAll(context.Background(), []checkspec.Spec{checkspec.Open(c)})
		failure, _ := errors.AsType[*check.Error](err)
		require.Equal(t, err == nil, failure == nil, "%v", err)
		return failure
	}
	sessiontest.With(t, "it gets the new pods, and its attempts", func(t *testing.T, r *sessiontest.Rig) {
		calls := 0
		flaky := check.Func("flaky", func(_ context.Context, candidate check.Candidate) error {
			assert.Equal(t, []string{"api-2-a"}, candidate.Pods)
			if calls++; calls%3 != 0 {
				return errors.New("not yet")
			}
			return nil
		})
		assert.Nil(t, run(r, flaky.Attempts(3)))
		assert.Equal(t, &check.Error{Check: "flaky", Expected: "no error", Got: "one: not yet", Attempts: 2}, run(r, flaky.Attempts(2)))
	})
	sessiontest.With(t, "its error is masked and bounded, even as a panic", func(t *testing.T, r *sessiontest.Rig) {
		failure := run(r, check.Func("f", func(context.Context, check.Candidate) error { panic("hunter2\x1b[2J" + strings.Repeat("x ", 1<<16)) }))
		assert.Contains(t, failure.Got, "panic: [secret]")
		assert.NotContains(t, failure.Got, "\x1b")
		assert.Less(t, len(failure.Error()), 3*maxQuoted)
	})
	sessiontest.With(t, "one that ignores its context times out", func(t *testing.T, r *sessiontest.Rig) {
		over := make(chan struct{})
		defer close(over)
		failure := run(r, check.Func("f", func(context.Context, check.Candidate) error { <-over; return nil }).Timeout(time.Hour))
		assert.Equal(t, "a result within 1h0m0s", failure.Expected)
	})
}

func TestACommandsPodHasOnlyWhatItNeeds(t *testing.T) {
	sessiontest.With(t, "no sidecar, claim or probe", func(t *testing.T, r *sessiontest.Rig) {
		deployment, err := workload.From(r.Tree(`spec: {selector: {matchLabels: {app: api}}, template: {
			metadata: {labels: {app: api, team: shop}, annotations: {prometheus.io/scrape: "true"}},
			spec: {initContainers: [{name: init}], volumes: [{name: data, persistentVolumeClaim: {}}, {name: keys, secret: {}},
			{name: other, emptyDir: {}}],
			containers: [{name: proxy}, {name: api, image: app, args: [serve], readinessProbe: {}, env: [{name: TARGET_URL, value: old}, {name: A}],
			volumeMounts: [{name: data}, {name: keys}]}]}}}`))
		require.NoError(t, err)
		want, err := session.Decode[corev1.PodTemplateSpec](r.Tree(`{metadata: {labels: {app: api, team: shop}, annotations: {}},
			spec: {volumes: [{name: keys, secret: {}}], containers: [{name: api, image: app, command: [./smoke],
			env: [{name: A}, {name: TARGET_URL, value: "http://pod"}], volumeMounts: [{name: keys}]}]}}`))
		require.NoError(t, err)
		want.Namespace = ""
		before := deployment.Spec.Template.DeepCopy()
		c := Checker{Subject: Subject{Container: "api"}, Workload: deployment}
		assert.Equal(t, *want, c.commandPod(&checkspec.Command{Words: []string{"./smoke"}}, "http://pod"))
		assert.Equal(t, *before, deployment.Spec.Template)
	})
}
