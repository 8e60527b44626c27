package link

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"drover/internal/wire"
)

// lane holds one connection, and dials the next when that has ended.
type lane struct {
	mu       sync.Mutex
	conn     *connection
	closed   bool
	failure  error
	failedAt time.Time
}

func (n *lane) get(ctx context.Context, l *Link) (*connection, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	id := l.identity.Load()
	switch {
	case n.closed:
		return nil, net.ErrClosed
	case id == nil:
		return nil, errors.New("the node has not joined a cluster yet")
	case n.conn != nil && !n.conn.mux.IsClosed():
		return n.conn, nil
	case time.Since(n.failedAt) < firstRetry/2: // all who waited for that attempt share its outcome
		return nil, n.failure
	}
	secured, address, err := l.servers.dial(ctx, id.tls)
	if err != nil {
		if ctx.Err() == nil {
			n.failure, n.failedAt = err, time.Now()
		}
		return nil, err
	}
	n.conn, err = newConnection(l, secured, address)
	return n.conn, err
}

func (n *lane) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	if n.conn != nil {
		n.conn.mux.Close()
	}
}

// connection is a multiplexed connection to the leader.
type connection struct {
	address   string
	mux       *yamux.Session
	transport *transport

	opened time.Time
	heard  atomic.Int64 // the latest message of any session, as time since opened

	ended chan struct{}
	cause error // set before ended is closed
}

func newConnection(l *Link, secured *tls.Conn, address string) (*connection, error) {
	c := &connection{
		address:   address,
		transport: &transport{Conn: secured, sessions: map[*yamux.Stream]bool{}},
		opened:    time.Now(),
		ended:     make(chan struct{}),
	}
	var err error
	if c.mux, err = yamux.Client(c.transport, wire.MuxConfig()); err != nil {
		secured.Close()
		return nil, err
	}
	server := &http.Server{Handler: l.config.Handler, ErrorLog: slog.NewLogLogger(l.log.Handler(), slog.LevelWarn)}
	go func() {
		_ = server.Serve(listener{c.mux, c}) // closes the mux as it returns
		l.servers.demote(address)
		close(c.ended)
	}()
	return c, nil
}

func (c *connection) open(kind wire.StreamKind) (*yamux.Stream, error) {
	stream, err := c.mux.OpenStream()
	if err != nil {
		return nil, err
	}
	if _, err := stream.Write([]byte{byte(kind)}); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// hear notes that a message has come, and returns the time.
func (c *connection) hear() time.Time {
	now := time.Now()
	c.heard.Store(int64(now.Sub(c.opened)))
	return now
}

func (c *connection) silence() time.Duration {
	return time.Since(c.opened) - time.Duration(c.heard.Load())
}

// drop ends the connection after err, and returns the best account of why. In
// TLS 1.3 a refused certificate shows only as the connection's first read failing.
func (c *connection) drop(err error) error {
	c.mux.Close()
	<-c.ended
	if cause := asRefusal(c.cause); refused(cause) {
		return cause
	}
	return err
}

// listener keeps the error that ended the mux from net/http, which would retry a timeout forever.
type listener struct {
	*yamux.Session
	conn *connection
}

func (l listener) Accept() (net.Conn, error) {
	stream, err := l.AcceptStream()
	if err != nil {
		l.conn.cause = err
		return nil, net.ErrClosed
	}
	return stream, nil
}

// transport is what yamux runs over. While yamux shuts down, each of its blocked
// readers spins, and thousands of them would starve the goroutine that is to
// release them. So closing first makes their reads time out.
type transport struct {
	*tls.Conn

	mu       sync.Mutex
	sessions map[*yamux.Stream]bool
}

func (t *transport) track(stream *yamux.Stream) (forget func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sessions[stream] = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.sessions, stream)
	}
}

// Close sends no TLS alert, which could wait on a dead peer.
func (t *transport) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for stream := range t.sessions {
		_ = stream.SetReadDeadline(time.Unix(1, 0))
	}
	return t.NetConn().Close()
}
