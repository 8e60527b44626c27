package server

import "net"

func (c *nodeConn) serveDisk(stream net.Conn) { stream.Close() }
