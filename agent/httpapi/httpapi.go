// Package httpapi serves Nomad's /v1 HTTP API.
//
// Each endpoint is declared once, in routes.go, with the permission it needs.
// One wrapper (serve.go) authenticates, forwards and reports errors for all of
// them, and the constructors in endpoint.go block, page, filter and encode.
package httpapi

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"drover/agent/httpapi/events"
	"drover/agent/inspect"
	"drover/agent/login"
	"drover/agent/server"
	"drover/internal/model"
)

// Config describes the agent whose API is served.
type Config struct {
	// Server is nil on an agent that is only a client. That one passes requests on
	// over DialServers, and has no use for ACL, MaxJobCount or Events.
	Server      *server.Server
	DialServers func(context.Context) (net.Conn, error)

	ACL         bool
	TokenTTL    TTLBounds
	AuthHosts   login.Hosts    // that delegates' auth methods may name
	MaxJobCount int            // allocations in one job; 0: compile.DefaultMaxCount
	Events      *events.Buffer // fed by the server's OnCommit; nil: no event stream

	Metrics    prometheus.Gatherer   // what /v1/metrics shows; nil: it is off
	Registerer prometheus.Registerer // takes the API's own metrics; may be nil
	Inspector  http.Handler          // answers for this agent's log, profiles and host; may be nil
	Headers    map[string]string     // added to every response
	Logger     *slog.Logger
	Self       Self
}

// TTLBounds limits the lifetime that may be asked for a token. Zero is no limit.
type TTLBounds struct{ Min, Max time.Duration }

// Self is what an agent says of itself.
type Self struct {
	Name, Region, Datacenter, Version string

	// These are nil on an agent without a client.
	NodeID       func() model.ID // zero until the node has joined
	ClientHealth func() error
	KnownServers func() []string
}

// Handler serves an agent's HTTP port, and a server's NodeAPIListener. A blocking
// query or a stream ends when its request's context does.
type Handler struct {
	config   Config
	started  time.Time
	router   *router
	meters   *meters
	upstream *http.Transport // to the leader; on a client, to its servers
	nodes    *http.Transport
	turns    turns
	slots    *slots
	rooms    rooms
	budgets  budgets
	logins   *login.Service // nil on an agent that is only a client
}

// New returns the API of an agent.
func New(config Config) *Handler {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Inspector == nil {
		config.Inspector = inspect.Agent{Name: config.Self.Name, Logs: new(inspect.Logs)}.Handler()
	}
	h := &Handler{config: config, started: time.Now(), router: newRouter(routes()), meters: newMeters(config.Registerer)}
	h.slots = newSlots(runtime.GOMAXPROCS(0))
	h.upstream, h.nodes = newTransport(h.dialUpstream), newTransport(h.dialNode)
	if config.Server == nil {
		h.upstream.MaxConnsPerHost = maxClientStreams
	}
	h.nodes.DisableKeepAlives = true // a new stream costs less than an idle one for each node
	if config.Server != nil {
		h.logins = login.New(config.Server.Cluster().Secret(), config.AuthHosts)
	}
	return h
}

// ServeHTTP answers a request here, or has the leader answer it.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.serve(w, r, false) }

// Peers returns the handler for a server's PeerListener. It forwards nothing, so
// two servers that disagree on the leader cannot pass a request back and forth.
func (h *Handler) Peers() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, true) })
}

// Close drops idle connections to servers.
func (h *Handler) Close() { h.upstream.CloseIdleConnections() }

func (h *Handler) localNode() model.ID {
	if h.config.Self.NodeID == nil {
		return model.ID{}
	}
	return h.config.Self.NodeID()
}
