package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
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
	http *http.Client
	base *url.URL
	stop context.CancelFunc

	mu sync.Mutex
	// skew is the server's clock minus ours.
	skew        time.Duration
	unreachable time.Time

	watchesMu sync.Mutex
	watches   map[Source]*sharedWatch
}

func connect(config *rest.Config) (*Connection, error) {
	config = rest.CopyConfig(config)
	// A timeout here would cut every watch short.
	config.Timeout = 0
	config.UserAgent = cmp.Or(config.UserAgent, "pulumi-servicedeploy")
	base, err := prepare(config)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	config.Dial = dialUntil(life, config.Dial)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		stop()
		return nil, err
	}
	return &Connection{http: client, base: base, stop: stop, watches: map[Source]*sharedWatch{}}, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialUntil ties connections, also those still being made, to life.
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

// Now is the time by the server's clock, to within a second.
func (c *Connection) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.skew)
}

// Do sends a request and decodes its JSON response.
func (c *Connection) Do(ctx context.Context, r Request, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.Open(ctx, r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return &Error{Request: r, Err: err}
	}
	return nil
}

// Open returns the body of a successful response. Its errors are of type *Error.
func (c *Connection) Open(ctx context.Context, r Request) (io.ReadCloser, error) {
	body, failure := c.open(ctx, r)
	if failure != nil && failure.Code == http.StatusUnauthorized {
		// A 401 is what makes client-go renew a plugin's expired token.
		body, failure = c.open(ctx, r)
	}
	if failure != nil {
		return nil, failure
	}
	return body, nil
}

func (c *Connection) open(parent context.Context, r Request) (io.ReadCloser, *Error) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(answerTimeout, func() { cancel(fmt.Errorf("no answer within %s", answerTimeout)) })
	defer timer.Stop()
	if r.method != "" {
		timer.Stop()
	}

	sent := time.Now()
	response, err := c.send(ctx, r) //nolint:bodyclose,nolintlint // It is closed through cancelingBody.
	if err != nil && loginExpired.MatchString(err.Error()) {
		cancel(nil)
		return nil, &Error{Request: r, Code: http.StatusUnauthorized, Err: err}
	}
	if err != nil {
		if ctx.Err() == nil {
			c.mu.Lock()
			c.unreachable = time.Now()
			c.mu.Unlock()
		}
		cancel(nil)
		return nil, &Error{Request: r, Err: err}
	}
	c.setClock(response.Header.Get("Date"), sent)
	body := &cancelingBody{response.Body, cancel}
	if response.StatusCode < http.StatusMultipleChoices {
		return body, nil
	}
	defer func() { _ = body.Close() }()
	return nil, c.noteRestart(responseError(r, response))
}

func (c *Connection) noteRestart(failure *Error) *Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	failure.restarting = time.Since(c.unreachable) < restartWindow
	return failure
}

// send returns when ctx ends even if the transport does not: a credential
// plugin runs inside it and ignores the context.
func (c *Connection) send(ctx context.Context, r Request) (*http.Response, error) {
	request, err := r.toHTTP(ctx, c.base)
	if err != nil {
		return nil, err
	}
	type result struct {
		response *http.Response
		err      error
	}
	done := make(chan result)
	go func() {
		response, err := c.http.Do(request) //nolint:bodyclose,nolintlint // The receiver closes it.
		select {
		case done <- result{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.response, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// setClock corrects the skew when a Date header, which is in whole seconds,
// contradicts it. It errs early, which makes waits longer and never shorter.
func (c *Connection) setClock(date string, sent time.Time) {
	server, err := http.ParseTime(date)
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Add(c.skew).Before(server) || sent.Add(c.skew).After(server.Add(time.Second)) {
		c.skew = server.Sub(now)
	}
}

type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b *cancelingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// prepare keeps a copy of the config from writing files or starting goroutines, and returns its server.
func prepare(config *rest.Config) (*url.URL, error) {
	if config.AuthConfigPersister == nil {
		config.AuthConfigPersister = keepInMemory{}
	}
	// Given only file names, client-go starts a goroutine to reload them.
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	return base, err
}
