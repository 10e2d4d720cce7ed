package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	// answerTimeout bounds the time to a read's headers, so that one that hangs is
	// tried again. A write has all of requestTimeout, since webhooks can be slow.
	answerTimeout  = 15 * time.Second
	requestTimeout = time.Minute
	// restartWindow is how long after a lost connection a refusal is retried: a
	// starting API server answers before it has loaded its RBAC rules.
	restartWindow = 10 * time.Second
)

// Connection holds the sockets and watches of a Cluster while it is in use.
type Connection struct {
	config *rest.Config
	client *rest.RESTClient
	stop   context.CancelFunc
	// linger is how long a watch outlasts its last view.
	linger time.Duration

	mu sync.Mutex
	// skew is the server's clock minus ours.
	skew        time.Duration
	unreachable time.Time

	watchesMu sync.Mutex
	watches   map[Source]*sharedWatch
}

func connect(config *rest.Config) (*Connection, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, "pulumi-servicedeploy")
	// The dynamic client's settings can decode an API server's errors, and link no API types.
	config = dynamic.ConfigFor(config)
	config.GroupVersion, config.AcceptContentTypes = &schema.GroupVersion{}, "application/json, */*"
	config.QPS, config.RateLimiter, config.WarningHandlerWithContext = -1, nil, rest.NoWarnings{}
	// A timeout here would cut every watch short.
	config.Timeout = 0
	if config.AuthConfigPersister == nil {
		config.AuthConfigPersister = keepInMemory{}
	}
	// Given only file names, client-go starts a goroutine to reload them.
	err := rest.LoadTLSFiles(config)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	c := &Connection{config: rest.CopyConfig(config), stop: stop, watches: map[Source]*sharedWatch{}}
	config.Dial = dialUntil(life, config.Dial)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return headerReader{next, c} })
	if c.client, err = rest.UnversionedRESTClientFor(config); err != nil {
		stop()
		return nil, err
	}
	return c, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialUntil closes every connection when life ends, also one that is still being made.
func dialUntil(life context.Context, dial dialFunc) dialFunc {
	if dial == nil {
		dial = (&net.Dialer{Timeout: answerTimeout, KeepAlive: 30 * time.Second}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		conn, err := dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(life, func() { _ = conn.Close() })
		}
		return conn, err
	}
}

// Do sends a read, and decodes its JSON response. It rides out one failure.
func (c *Connection) Do(ctx context.Context, r Request, into any) error {
	return twice(ctx, func() error { return c.do(ctx, r, into) })
}

func (c *Connection) do(ctx context.Context, r Request, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.openSignedIn(ctx, r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return newError(r, err)
	}
	return nil
}

// Open returns the body of a successful response, and rides out one failure. The caller closes it, and ends ctx sooner or later.
func (c *Connection) Open(ctx context.Context, r Request) (body io.ReadCloser, err error) {
	err = twice(ctx, func() (err error) {
		body, err = c.openSignedIn(ctx, r)
		return err
	})
	return body, err
}

func (c *Connection) openSignedIn(ctx context.Context, r Request) (io.ReadCloser, error) {
	body, err := c.open(ctx, r)
	if Code(err) == http.StatusUnauthorized {
		// A 401 is what makes client-go renew a plugin's expired token.
		return c.open(ctx, r)
	}
	return body, err
}

func (c *Connection) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	request, err := r.build(c.client)
	if err != nil {
		return nil, fmt.Errorf("cannot %s: %w", r, err)
	}
	// The zero Logger discards what client-go would print.
	ctx, cancel := context.WithCancelCause(klog.NewContext(ctx, klog.Logger{}))
	unanswered := time.AfterFunc(answerTimeout, func() { cancel(fmt.Errorf("no answer within %s", answerTimeout)) })
	defer unanswered.Stop()
	if r.method != "" {
		unanswered.Stop()
	}
	var retryAfter atomic.Int64
	body, err := stream(context.WithValue(ctx, retryAfterKey{}, &retryAfter), request)
	if err == nil {
		return body, nil
	}
	defer cancel(nil)
	failure := newError(r, err)
	failure.retryAfter = int(retryAfter.Load())
	c.mu.Lock()
	defer c.mu.Unlock()
	if failure.Code == 0 && ctx.Err() == nil {
		c.unreachable = time.Now()
	}
	failure.restarting = time.Since(c.unreachable) < restartWindow
	return nil, failure
}

// stream returns when ctx ends even if client-go does not: a credential plugin ignores the context.
func stream(ctx context.Context, request *rest.Request) (io.ReadCloser, error) {
	var body io.ReadCloser
	done := make(chan error, 1)
	go func() {
		var err error
		body, err = request.Stream(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return body, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Now is the time by the server's clock, to within a second.
func (c *Connection) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.skew)
}

// retryAfterKey leads, in a request's context, to the place for its Retry-After. client-go drops that if the body is a Status.
type retryAfterKey struct{}

// headerReader learns the server's clock from the Date header of each response, and passes its Retry-After on.
type headerReader struct {
	next http.RoundTripper
	conn *Connection
}

func (r headerReader) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if server, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.conn.setClock(server, sent)
	}
	if place, ok := request.Context().Value(retryAfterKey{}).(*atomic.Int64); ok {
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 16) // Without one it is zero.
		place.Store(seconds)
	}
	return response, nil
}

// setClock corrects the skew if the server's time, which is in whole seconds, shows it to be wrong.
// Now may then be up to a second behind, which makes waits longer and never shorter.
func (c *Connection) setClock(server, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Add(c.skew).Before(server) || sent.Add(c.skew).After(server.Add(time.Second)) {
		c.skew = server.Sub(now)
	}
}
