package link

import (
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// transport is what yamux runs over. It keeps the first error of the connection,
// and ends the sessions' reads before yamux learns of it. While yamux shuts down,
// each reader that is still blocked spins, and a simulator's thousands would
// starve the goroutine that is to release them for many seconds.
type transport struct {
	*tls.Conn
	broken sync.Once

	mu       sync.Mutex
	sessions map[*yamux.Stream]bool
	cause    error
}

func newTransport(conn *tls.Conn) *transport {
	return &transport{Conn: conn, sessions: map[*yamux.Stream]bool{}}
}

func (t *transport) track(stream *yamux.Stream) (forget func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sessions[stream] = true; t.cause != nil {
		interrupt(stream)
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.sessions, stream)
	}
}

func interrupt(stream *yamux.Stream) { _ = stream.SetDeadline(time.Unix(1, 0)) }

// fail gives the connection up, and returns the first error that it was given up for.
func (t *transport) fail(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cause == nil {
		t.cause = err
		for stream := range t.sessions {
			interrupt(stream)
		}
		_ = t.Close()
	}
	return t.cause
}

// Read hides the cause from yamux, which would hand it to net/http,
// which would take a timeout for a reason to accept again.
func (t *transport) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if err != nil {
		_, err = t.fail(err), net.ErrClosed
	}
	return n, err
}

// Write leaves a failure for Read to find, after any alert that explains it.
func (t *transport) Write(p []byte) (int, error) {
	if _, err := t.Conn.Write(p); err != nil {
		t.broken.Do(func() { _ = t.SetReadDeadline(time.Now().Add(time.Second)) })
	}
	return len(p), nil
}

// Close sends no TLS alert, which could wait on a dead peer.
func (t *transport) Close() error { return t.NetConn().Close() }
