package consensus

import (
	"context"
	"io"
	"net"
	"net/netip"

	"drover/internal/pack"
)

// relayBuffer is small because a follower holds two for each of thousands of nodes.
const relayBuffer = 4 << 10

// routeNode takes a node's connection to the leader, which alone can read it.
func (c *Cluster) routeNode(conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(c.ctx, 4*c.timeout()) // long enough for an election
	reign, leader, self, err := c.awaitReign(ctx)
	cancel()
	switch {
	case err != nil:
	case self:
		c.serveNode(reign, conn)
	default:
		err = c.relay(reign, conn, leader)
	}
	if err != nil {
		c.log.Debug("cannot take a node to the leader", "node", conn.RemoteAddr().String(), "error", err)
	}
}

func (c *Cluster) serveNode(reign context.Context, conn net.Conn) {
	if c.config.Nodes != nil {
		conn = closeWith(reign, conn)
		defer conn.Close()
		c.config.Nodes(conn)
	}
}

// relay sends the leader the node's address, then copies bytes both ways until
// either end closes or the reign ends.
func (c *Cluster) relay(reign context.Context, node net.Conn, addr string) error {
	leader, err := c.dial(reign, addr, protocolRelay)
	if err != nil {
		return err
	}
	defer leader.Close()
	if err := pack.WriteFrame(leader, node.RemoteAddr().String()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(reign)
	defer cancel()
	pump := func(to, from net.Conn) {
		_, _ = io.CopyBuffer(to, from, make([]byte, relayBuffer)) // both ends learn of it by the close
		cancel()
	}
	go pump(leader, node)
	go pump(node, leader)
	<-ctx.Done()
	node.Close() // first, since closing TLS can wait on a leader that is gone
	return nil
}

// relayedConn shows the node's address in place of the follower's.
type relayedConn struct {
	net.Conn
	node net.Addr
}

func (c relayedConn) RemoteAddr() net.Addr { return c.node }

func greetRelay(conn net.Conn) (net.Conn, error) {
	var from string
	if err := pack.ReadFrame(conn, &from, maxCallFrame); err != nil {
		return nil, err
	}
	node, err := netip.ParseAddrPort(from)
	return relayedConn{conn, net.TCPAddrFromAddrPort(node)}, err
}

// serveRelayed never relays again: if the leader has moved, the node dials anew.
func (c *Cluster) serveRelayed(conn net.Conn) {
	defer conn.Close()
	if reign := c.leader.current(); c.leading() {
		c.serveNode(reign, conn)
	}
}
