package httpapi

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener whose connections are in memory, so that synctest's clock runs while they wait.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

func TestACallerThatStallsIsDropped(t *testing.T) {
	const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	answer := func(c *call) error { return c.reply(strings.Repeat("x", 1<<20)) }
	for _, test := range []struct {
		request string
		step    func(*call) error
		reads   int // of 128 KiB, one every 20 s
		after   time.Duration
	}{
		{"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{", func(c *call) error { return c.readBody(c.openBody()) }, 0, time.Minute},
		{get, answer, 0, 30 * time.Second},
		{get, answer, 3, 90 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ended, listener := make(chan error, 1), make(pipes)
			server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ended <- test.step(&call{Handler: &Handler{}, w: &response{ResponseWriter: w}, r: r, route: &route{}})
			})}
			go server.Serve(listener) //nolint:errcheck // it ends with the test
			defer server.Close()
			ours, theirs := net.Pipe()
			listener <- theirs
			began := time.Now()
			_, _ = io.WriteString(ours, test.request) // the step tells
			for range test.reads {
				time.Sleep(20 * time.Second)
				_, _ = io.CopyN(io.Discard, ours, 128<<10)
			}
			if err := <-ended; err == nil || time.Since(began) != test.after {
				t.Errorf("%q ended after %v with %v", test.request, time.Since(began), err)
			}
		})
	}
}
