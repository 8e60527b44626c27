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

	writing  sync.Mutex
	unsent   []byte
	flushing bool // stays set once a write has failed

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

// Write gathers what yamux sends, a header or a body at a time, into few records
// and system calls. The streams' windows bound how much can gather.
func (t *transport) Write(p []byte) (int, error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.unsent = append(t.unsent, p...); !t.flushing {
		t.flushing = true
		go t.flush()
	}
	return len(p), nil
}

func (t *transport) flush() {
	for {
		t.writing.Lock()
		batch := t.unsent
		t.unsent, t.flushing = nil, len(batch) > 0
		t.writing.Unlock()
		if len(batch) == 0 {
			return
		}
		if _, err := t.Conn.Write(batch); err != nil {
			// Read ends the connection, after any alert that explains the failure.
			_ = t.SetReadDeadline(time.Now().Add(time.Second))
			return
		}
	}
}

// Close sends no TLS alert, which could wait on a dead peer.
func (t *transport) Close() error { return t.NetConn().Close() }
