package consensus

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"drover/internal/wire"
)

// The ALPN names of what servers speak to each other, always over mutual TLS.
const (
	protocolRaft  = "drover-raft/1"
	protocolPeer  = "drover-peer/1"  // PeerListener and DialPeer
	protocolCall  = "drover-call/1"  // one request and its answer
	protocolRelay = "drover-relay/1" // a node's connection, on its way to the leader
)

const (
	handshakeTimeout = 10 * time.Second
	// Past maxHandshakes in progress, new connections wait for the oldest, which
	// then gets only crowdedTimeout. So idle sockets cannot shut Raft out.
	maxHandshakes  = 1024
	crowdedTimeout = time.Second
)

func (c *Cluster) listen() (err error) {
	if c.tls, err = c.store.secret.PeerTLS(); err != nil {
		return err
	}
	c.tls.NextProtos = []string{protocolRaft, protocolPeer, protocolCall, protocolRelay}
	if c.listener, err = net.Listen("tcp", c.config.RPCBind); err != nil {
		return err
	}
	if c.addr, err = advertised(c.config.RPCAdvertise, c.listener.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	c.raftConns, c.peerConns = newConnQueue(c.ctx, c.addr), newConnQueue(c.ctx, c.addr)
	return nil
}

// PeerListener yields the connections that other servers make with DialPeer.
func (c *Cluster) PeerListener() net.Listener { return c.peerConns }

// DialPeer connects to the PeerListener of the server at an RPC address.
func (c *Cluster) DialPeer(ctx context.Context, addr string) (net.Conn, error) {
	return c.dial(ctx, addr, protocolPeer)
}

func (c *Cluster) dial(ctx context.Context, addr, protocol string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	config := c.tls.Clone()
	config.NextProtos = []string{protocol}
	conn := tls.Client(closeWith(c.ctx, raw), config)
	if err := conn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return opaqueConn{conn}, nil
}

// arrival is a connection whose handshake may be in progress.
type arrival struct {
	conn    net.Conn
	since   time.Time
	greeted chan struct{}
}

func (c *Cluster) accept() {
	recent := make(chan arrival, maxHandshakes)
	for {
		if len(recent) == maxHandshakes {
			oldest := <-recent
			c.pause(time.Until(oldest.since.Add(crowdedTimeout)), oldest.greeted)
			select {
			case <-oldest.greeted:
			default:
				oldest.conn.Close()
			}
		}
		raw, err := c.listener.Accept()
		if err != nil { // closed, or out of file descriptors
			c.library.warn("cannot accept on the RPC port", "error", err)
			if !c.pause(100*time.Millisecond, nil) {
				return
			}
			continue
		}
		a := arrival{raw, time.Now(), make(chan struct{})}
		recent <- a
		go c.serve(closeWith(c.ctx, raw), a.greeted)
	}
}

func (c *Cluster) serve(raw net.Conn, greeted chan<- struct{}) {
	_ = raw.SetDeadline(time.Now().Add(handshakeTimeout)) // fails only once closed, as will the read
	conn, handle, err := c.greet(raw)
	close(greeted)
	if err != nil {
		if !errors.Is(err, io.EOF) { // a port check
			c.library.warn("refused a connection to the RPC port", "from", raw.RemoteAddr().String(), "error", err)
		}
		raw.Close()
		return
	}
	_ = raw.SetDeadline(time.Time{})
	handle(conn)
}

// greet learns what a connection is for, and returns who takes it over. A node's
// is left unread. Any other has proved that it comes from a server.
func (c *Cluster) greet(raw net.Conn) (net.Conn, func(net.Conn), error) {
	offered, unread, err := peekProtocols(raw)
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(offered, wire.ProtocolNode) || slices.Contains(offered, wire.ProtocolJoin) {
		return unread, c.routeNode, nil
	}
	secured := tls.Server(unread, c.tls)
	if err := secured.Handshake(); err != nil {
		return nil, nil, err
	}
	conn := opaqueConn{secured}
	switch secured.ConnectionState().NegotiatedProtocol {
	case protocolRaft:
		return conn, c.raftConns.deliver, c.greetRaft(conn)
	case protocolPeer:
		return conn, c.peerConns.deliver, nil
	case protocolCall:
		return conn, c.answer, nil
	case protocolRelay:
		relayed, err := greetRelay(conn)
		return relayed, c.serveRelayed, err
	}
	return nil, nil, errors.New("it names no protocol")
}

// peekProtocols reads a ClientHello, and returns the ALPN names that it offers
// and a connection on which it is still to be read.
func peekProtocols(conn net.Conn) ([]string, net.Conn, error) {
	var hello *tls.ClientHelloInfo
	recorder := &recordingConn{Conn: conn}
	err := tls.Server(recorder, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = h
		return nil, errors.ErrUnsupported // ends the handshake
	}}).Handshake()
	if hello == nil {
		return nil, nil, err
	}
	return hello.SupportedProtos, &replayConn{conn, io.MultiReader(bytes.NewReader(recorder.read), conn)}, nil
}
