package server

import "net"

func (c *nodeConn) serveSign(stream net.Conn) { stream.Close() }
