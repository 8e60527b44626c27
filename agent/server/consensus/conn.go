package consensus

import (
	"context"
	"errors"
	"io"
	"net"
)

// opaqueConn hides a *tls.Conn, on which net/http would refuse our ALPN names.
type opaqueConn struct{ net.Conn }

// boundConn is closed when a context ends.
type boundConn struct {
	net.Conn
	release func() bool
}

func closeWith(ctx context.Context, conn net.Conn) net.Conn {
	return boundConn{conn, context.AfterFunc(ctx, func() { conn.Close() })}
}

func (c boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// maxHello bounds what is read to find a ClientHello. Ours are under 2 KiB.
const maxHello = 16 << 10

// recordingConn keeps what is read from it, and lets nothing be written.
type recordingConn struct {
	net.Conn
	read []byte
}

func (c *recordingConn) Read(p []byte) (int, error) {
	if len(c.read) > maxHello {
		return 0, errors.New("its TLS ClientHello is too long")
	}
	n, err := c.Conn.Read(p)
	c.read = append(c.read, p[:n]...)
	return n, err
}

func (c *recordingConn) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

// replayConn reads what was recorded before it reads on.
type replayConn struct {
	net.Conn
	reader io.Reader
}

func (c *replayConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// connQueue is a net.Listener for the connections of one protocol.
type connQueue struct {
	addr  net.Addr
	conns chan net.Conn
	done  <-chan struct{}
	close context.CancelFunc
}

func newConnQueue(ctx context.Context, addr net.Addr) *connQueue {
	ctx, cancel := context.WithCancel(ctx)
	return &connQueue{addr, make(chan net.Conn), ctx.Done(), cancel}
}

func (q *connQueue) deliver(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.done:
		conn.Close()
	}
}

func (q *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.done:
		return nil, net.ErrClosed
	}
}

func (q *connQueue) Addr() net.Addr { return q.addr }

func (q *connQueue) Close() error {
	q.close()
	return nil
}
