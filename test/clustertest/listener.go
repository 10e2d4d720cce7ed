package clustertest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// listener makes in-memory connections, and counts those that the client has not closed.
type listener struct {
	conns  chan net.Conn
	closed chan struct{}
	open   atomic.Int32
}

func newListener() *listener {
	return &listener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *listener) dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
		l.open.Add(1)
		return countedConn{ours, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { close(l.closed); return nil }
func (l *listener) Addr() net.Addr { return &net.UnixAddr{} }

type countedConn struct {
	net.Conn
	uncount func()
}

func (c countedConn) Close() error {
	c.uncount()
	return c.Conn.Close()
}
