//go:build e2e

package rollout_test

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// fault answers a request in the API server's place, or returns false.
type fault func(http.ResponseWriter, *http.Request) bool

// proxy stands between a wait and the lab's API server, and speaks HTTP/2 like it.
type proxy struct {
	forward http.Handler
	server  *httptest.Server
	// watches counts those that are open.
	watches, requests atomic.Int64

	mu    sync.Mutex
	fault fault
	// era ends to close the open watches.
	era context.Context
	end context.CancelFunc
}

func newProxy(t testing.TB) *proxy {
	t.Helper()
	config := kube.Config(t)
	upstream, err := url.Parse(config.Host)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(upstream)
	forward.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)

	p := &proxy{forward: forward}
	p.era, p.end = context.WithCancel(t.Context())
	p.listen(t, "127.0.0.1:0")
	t.Cleanup(p.stop)
	return p
}

func (p *proxy) listen(t testing.TB, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	p.server = &httptest.Server{
		Listener: listener, EnableHTTP2: true, Config: &http.Server{Handler: p, ErrorLog: log.New(io.Discard, "", 0)},
	}
	p.server.StartTLS()
}

func (p *proxy) stop() {
	_ = p.server.Config.Close()
	p.server.Close()
}

func (p *proxy) config() *rest.Config {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return &rest.Config{Host: p.server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}}
}

// inject closes the open watches, and applies f, which may be nil, from now on.
func (p *proxy) inject(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
	p.fault = f
	p.era, p.end = context.WithCancel(context.Background())
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.requests.Add(1)
	p.mu.Lock()
	f, era := p.fault, p.era
	p.mu.Unlock()
	if isWatch(r) {
		p.watches.Add(1)
		defer p.watches.Add(-1)
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(era, cancel)()
		r = r.WithContext(ctx)
	}
	if f == nil || !f(w, r) {
		p.forward.ServeHTTP(w, r)
	}
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

func answer(code int) fault {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(code)
		return true
	}
}

func hang(_ http.ResponseWriter, r *http.Request) bool {
	<-r.Context().Done()
	return true
}
