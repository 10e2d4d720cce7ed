// Package clustertest is a Kubernetes API server for unit tests. It stores
// objects in memory, serves reads, watches and writes, and records requests.
//
// It runs no controller, sets no defaults and tracks no field owners: an apply
// is a merge patch that may also create. Its connections are in memory too, so
// it works under testing/synctest. A Server is also a handler for httptest.
package clustertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Server is safe for concurrent use. Resources are named by their plural, such as "pods".
type Server struct {
	t        testing.TB
	listener *listener

	mu sync.Mutex
	// history holds every change. The resource version is its length.
	history   []change
	grown     chan struct{}
	requests  []Request
	logs      string
	intercept Interceptor
	kinds     []metav1.APIResource
}

// Interceptor sees each request first, and returns true if it has answered it.
type Interceptor = func(http.ResponseWriter, *http.Request) bool

// Request is a request that the server received.
type Request struct {
	// Verb is get, list, watch, create, patch, apply or delete.
	Verb                                   string
	Resource, Namespace, Name, Subresource string
	Query                                  url.Values
	Header                                 http.Header
	Body                                   string
}

// New starts a server for the length of the test, which fails if a connection outlives it.
func New(t testing.TB) *Server {
	s := &Server{t: t, listener: newListener(), grown: make(chan struct{})}
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(s.listener) }()
	t.Cleanup(func() {
		assert.Eventually(t, func() bool { return s.listener.open.Load() == 0 },
			time.Minute, time.Millisecond, "a connection is still open")
		assert.NoError(t, server.Close())
	})
	return s
}

// Config leads to the server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://cluster.invalid", Dial: s.listener.dial}
}

// Intercept replaces the interceptor. Nil removes it.
func (s *Server) Intercept(intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// SetLogs sets the output of every container. A followed log stays open.
func (s *Server) SetLogs(logs string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs = logs
}

// SetKinds sets what discovery says of every group version.
func (s *Server) SetKinds(kinds ...metav1.APIResource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds = kinds
}

// Requests returns the requests with one of these verbs, or all of them, oldest first.
func (s *Server) Requests(verbs ...string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return len(verbs) > 0 && !slices.Contains(verbs, r.Verb) })
}

// Writes returns the requests that asked for a change, oldest first.
func (s *Server) Writes() []Request { return s.Requests("create", "patch", "apply", "delete") }

// Refuse answers requests whose path ends in suffix with a bare status code.
func Refuse(code int, suffix string) Interceptor {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			return false
		}
		w.WriteHeader(code)
		return true
	}
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request) bool {
	<-r.Context().Done()
	return true
}

func (s *Server) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	r := parse(raw)
	s.mu.Lock()
	s.requests = append(s.requests, r)
	intercept, logs := s.intercept, s.logs
	s.mu.Unlock()

	switch {
	case intercept != nil && intercept(w, raw):
	case r.Subresource == "log":
		_, _ = io.WriteString(w, logs)
		if r.Query.Has("follow") {
			_ = http.NewResponseController(w).Flush()
			<-raw.Context().Done()
		}
	case r.Verb == "watch":
		s.watch(raw.Context(), w, r)
	default:
		answer, failure := s.answer(r)
		w.Header().Set("Content-Type", "application/json")
		if failure != nil {
			failure.ErrStatus.APIVersion, failure.ErrStatus.Kind = "v1", "Status"
			w.WriteHeader(int(failure.ErrStatus.Code))
			answer = failure.ErrStatus
		} else if r.Verb == "create" {
			w.WriteHeader(http.StatusCreated)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}
}

var resourcePath = regexp.MustCompile(`^/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/([^/]+))?(?:/([^/]+))?(?:/([^/]+))?(?:/(.+))?$`)

func parse(raw *http.Request) Request {
	body, _ := io.ReadAll(raw.Body) // A body that broke off fails to parse later.
	raw.Body = io.NopCloser(bytes.NewReader(body))
	r := Request{Verb: strings.ToLower(raw.Method), Query: raw.URL.Query(), Header: raw.Header, Body: string(body)}
	if parts := resourcePath.FindStringSubmatch(raw.URL.Path); parts != nil {
		r.Namespace, r.Resource, r.Name, r.Subresource = parts[1], parts[2], parts[3], parts[4]
	}
	switch {
	case raw.Method == http.MethodPost:
		r.Verb = "create"
	case raw.Header.Get("Content-Type") == string(types.ApplyPatchType):
		r.Verb = "apply"
	case r.Query.Has("watch"):
		r.Verb = "watch"
	case raw.Method == http.MethodGet && r.Name == "":
		r.Verb = "list"
	}
	return r
}
