package e2e

import (
	"io"
	"net"
	"testing"
)

// forward returns an address on loopback whose connections lead to those that dial makes.
func forward(t testing.TB, dial func() (net.Conn, error)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may hang up
		to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := dial(); err == nil {
				go pipe(near, far)
				go pipe(far, near)
			} else {
				near.Close()
			}
		}
	}()
	return listener.Addr().String()
}
