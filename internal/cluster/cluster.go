// Package cluster talks to a Kubernetes API server: it reads kubeconfigs, sends requests and shares watches.
//
// Requests go through client-go's REST client, with its throttling, its retries and its logging turned off. There are
// two ways to make one. [Objects] reads and writes, and keeps retrying. A [Connection] only reads, and tries twice. It is
// for waits, which retry in a loop of their own so that they can show the error on their status line.
package cluster

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Cluster is one API server. It is safe for concurrent use, and needs no
// closing: connections and goroutines end with the last call that uses them.
type Cluster struct {
	config *rest.Config
	linger time.Duration

	mu     sync.Mutex
	shared *Connection
	users  int
}

// New checks the config, and makes no request.
func New(config *rest.Config) (*Cluster, error) {
	c := &Cluster{config: rest.CopyConfig(config)}
	return c, c.Use(func(*Connection) error { return nil })
}

// NewLingering is New for a caller that makes one request after another. Its connection and its watches outlast each use
// by a moment, which spares the next one a handshake and a list of the namespace's events.
func NewLingering(config *rest.Config) (*Cluster, error) {
	c, err := New(config)
	c.linger = 3 * time.Second
	return c, err
}

// IsZero is true unless the Cluster comes from one of the above.
func (c *Cluster) IsZero() bool { return c == nil || c.config == nil }

// Use calls work with an open Connection. Calls that overlap share one, and the last to return closes it.
func (c *Cluster) Use(work func(*Connection) error) error {
	conn, err := c.acquire()
	if err != nil {
		return fmt.Errorf("the rest.Config cannot be used: %w", err)
	}
	if c.linger > 0 {
		defer time.AfterFunc(c.linger, c.release)
	} else {
		defer c.release()
	}
	return work(conn)
}

func (c *Cluster) acquire() (_ *Connection, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users == 0 {
		if c.shared, err = connect(c.config); err != nil {
			return nil, err
		}
		c.shared.linger = c.linger
	}
	c.users++
	return c.shared, nil
}

func (c *Cluster) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users--; c.users == 0 {
		c.shared.stop()
	}
}
