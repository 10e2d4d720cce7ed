package rollout

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// server is an API server on in-memory connections, for synctest's fake clock.
// Its resource version is the length of its history.
type server struct {
	conns  chan net.Conn
	closed chan struct{}

	mu       sync.Mutex
	history  []write
	grown    chan struct{}
	requests []*http.Request
	// open counts connections.
	open  int
	logs  string
	fault func(http.ResponseWriter, *http.Request) bool
}

type write struct {
	resource string
	Type     string        `json:"type"`
	Object   metav1.Object `json:"object"`
}

// withServer also checks that no connection outlives the waits.
func withServer(t *testing.T, test func(*testing.T, *server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(epoch))
		s := &server{conns: make(chan net.Conn), closed: make(chan struct{}), grown: make(chan struct{})}
		httpServer := &http.Server{Handler: s, ConnState: func(_ net.Conn, state http.ConnState) {
			s.locked(func() { s.open += map[http.ConnState]int{http.StateNew: 1, http.StateClosed: -1}[state] })
		}}
		go func() { _ = httpServer.Serve(s) }()
		defer func() { _ = httpServer.Close() }()
		test(t, s)
		synctest.Wait()
		if s.open != 0 {
			t.Errorf("%d connections are still open", s.open)
		}
	})
}

func (s *server) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *server) Close() error   { close(s.closed); return nil }
func (s *server) Addr() net.Addr { return &net.UnixAddr{} }

func (s *server) config() *rest.Config {
	return &rest.Config{Host: "http://cluster.invalid", Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		s.conns <- theirs
		return ours, nil
	}}
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) setFault(fault func(http.ResponseWriter, *http.Request) bool) {
	s.locked(func() { s.fault = fault })
}

func (s *server) put(resource string, object metav1.Object) { s.write(resource, "MODIFIED", object) }

func (s *server) write(resource, kind string, object metav1.Object) {
	s.locked(func() {
		object.SetResourceVersion(strconv.Itoa(len(s.history) + 1))
		s.history = append(s.history, write{resource, kind, object})
		close(s.grown)
		s.grown = make(chan struct{})
	})
}

func (s *server) count(match func(*http.Request) bool) (n int) {
	s.locked(func() {
		for _, r := range s.requests {
			if match(r) {
				n++
			}
		}
	})
	return n
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	fault, history, logs := s.fault, s.history, s.logs
	s.mu.Unlock()
	dir, last := path.Split(r.URL.Path)
	switch {
	case fault != nil && fault(w, r):
	case last == "log":
		_, _ = io.WriteString(w, logs)
		if r.URL.Query().Has("follow") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	case last == "v1":
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{APIResources: []metav1.APIResource{
			{Name: "widgets/status", Kind: "Widget", Namespaced: true}, {Name: "widgets", Kind: "Widget", Namespaced: true}, {Name: "nodes", Kind: "Node"},
		}})
	case strings.HasSuffix(dir, "/secrets/"):
		if i := slices.IndexFunc(history, func(e write) bool { return e.resource == "secrets" && e.Object.GetName() == last }); i >= 0 {
			_ = json.NewEncoder(w).Encode(history[i].Object)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	case isWatch(r):
		s.watch(w, r)
	default:
		latest := map[string]metav1.Object{}
		for _, e := range history {
			if e.selectedBy(r) {
				if latest[e.Object.GetName()] = e.Object; e.Type == "DELETED" {
					delete(latest, e.Object.GetName())
				}
			}
		}
		var items []metav1.Object
		for _, object := range latest {
			items = append(items, object)
		}
		_ = json.NewEncoder(w).Encode(tree{"metadata": tree{"resourceVersion": strconv.Itoa(len(history))}, "items": items})
	}
}

func (s *server) watch(w http.ResponseWriter, r *http.Request) {
	end := time.After(time.Minute)
	next, err := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	for {
		s.mu.Lock()
		history, grown := s.history, s.grown
		s.mu.Unlock()
		for ; next < len(history); next++ {
			if history[next].selectedBy(r) {
				_ = json.NewEncoder(w).Encode(history[next])
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-grown:
		case <-end:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (e write) selectedBy(r *http.Request) bool {
	fields := []string{"", "metadata.name=" + e.Object.GetName()}
	if event, ok := e.Object.(*corev1.Event); ok {
		fields = append(fields, "type="+event.Type, "reason="+event.Reason)
	}
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	return err == nil && e.resource == path.Base(r.URL.Path) &&
		selector.Matches(labels.Set(e.Object.GetLabels())) && slices.Contains(fields, r.URL.Query().Get("fieldSelector"))
}
