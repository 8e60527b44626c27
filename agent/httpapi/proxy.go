package httpapi

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"drover/agent/server"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/wire/httperr"
)

// serversHost stands in a URL for whichever server a client is connected to.
const serversHost = "servers"

// notSent is a request that never left this agent, and noAnswer one that may have taken effect.
type (
	notSent  struct{ error }
	noAnswer struct{ error }
)

func (e notSent) Unwrap() error  { return e.error }
func (e noAnswer) Unwrap() error { return e.error }

// maxClientStreams is how many requests a client agent passes on at once. Each takes a
// stream of the node's connection, which the leader ends if it has too many.
const maxClientStreams = 896

func newTransport(dial func(ctx context.Context, addr string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
			conn, err := dial(ctx, addr)
			if err != nil {
				return nil, notSent{err}
			}
			return conn, nil
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
	}
}

func (h *Handler) dialUpstream(ctx context.Context, addr string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	if h.config.Server == nil {
		conn, err = h.config.DialServers(ctx)
	} else {
		conn, err = h.config.Server.Cluster().DialPeer(ctx, addr)
	}
	if err != nil {
		return nil, unavailablef("cannot reach the servers: %w", err)
	}
	return conn, nil
}

func (h *Handler) dialNode(_ context.Context, addr string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	id, err := model.ParseID(host)
	if err != nil {
		return nil, err
	}
	return h.config.Server.DialNode(id)
}

// relay sends the call on to host and streams the answer back.
func (c *call) relay(ctx context.Context, via *http.Transport, host string, body io.Reader) (err error) {
	toNode := via == c.nodes
	proxy := httputil.ReverseProxy{
		Transport:  via,
		BufferPool: copyBuffers{},
		ErrorLog:   slog.NewLogLogger(c.config.Logger.Handler(), slog.LevelDebug),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", host, c.params.Encode()
			r.Out.Header.Del("Expect")
			if r.Out.Body != nil {
				r.Out.Body = io.NopCloser(body)
			}
			if toNode {
				r.Out.Header = http.Header{} // above all, no token
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			if toNode {
				resp.Header = inertHeader(resp.Header)
			} else if resp.StatusCode == http.StatusMisdirectedRequest {
				return server.ErrNotLeader
			}
			for name := range c.w.Header() {
				resp.Header.Del(name)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = sendError(cause) },
	}
	proxy.ServeHTTP(c.w, c.r.WithContext(ctx))
	return err
}

func sendError(err error) error {
	if _, unsent := errors.AsType[notSent](err); unsent || errors.Is(err, server.ErrNotLeader) {
		return err
	}
	return noAnswer{httperr.Errorf(http.StatusBadGateway, "the request was passed on but not answered, so it may have taken effect: %w", err)}
}

// ask puts a GET with the caller's token to host. If that is answered with 200, it
// reads the answer into out, unless that is nil.
func (c *call) ask(ctx context.Context, host, target string, out any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+target, nil)
	if err != nil {
		return err
	}
	req.Header.Set(tokenHeader, c.secret())
	resp, err := c.upstream.RoundTrip(req)
	if err != nil {
		return notSent{unavailablef("checking the token: %w", err)}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return notSent{unavailablef("checking the token: %w", err)}
	case resp.StatusCode == http.StatusForbidden:
		return refusal.Denied.Errorf("%s", body)
	case resp.StatusCode != http.StatusOK:
		return notSent{unavailablef("checking the token: the server answered %s", resp.Status)}
	case out != nil:
		return json.Unmarshal(body, out)
	}
	return nil
}

// copyBuffers spares each relayed request 32 KiB of garbage.
type copyBuffers struct{}

type copyBuffer = [32 << 10]byte

var copyBufferPool = sync.Pool{New: func() any { return new(copyBuffer) }}

func (copyBuffers) Get() []byte  { return copyBufferPool.Get().(*copyBuffer)[:] }
func (copyBuffers) Put(b []byte) { copyBufferPool.Put((*copyBuffer)(b)) }
