// Package cluster is the way to a Kubernetes API server: kubeconfigs, requests
// and watches.
//
// Requests go through client-go's REST client, with its throttling, its retries
// and its logging turned off. Retries happen where a wait can show them.
package cluster

import (
	"fmt"
	"sync"

	"k8s.io/client-go/rest"
)

// Cluster is one API server. It is safe for concurrent use, and needs no
// closing: connections and goroutines end with the last call that uses them.
type Cluster struct {
	config *rest.Config

	mu     sync.Mutex
	shared *Connection
	users  int
}

// New checks the config, and makes no request.
func New(config *rest.Config) (*Cluster, error) {
	c := &Cluster{config: rest.CopyConfig(config)}
	return c, c.Use(func(*Connection) error { return nil })
}

// Use lends work the connection, which calls that overlap share.
func (c *Cluster) Use(work func(*Connection) error) error {
	conn, err := c.acquire()
	if err != nil {
		return fmt.Errorf("the rest.Config cannot be used: %w", err)
	}
	defer c.release()
	return work(conn)
}

func (c *Cluster) acquire() (_ *Connection, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users == 0 {
		if c.shared, err = connect(c.config); err != nil {
			return nil, err
		}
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
