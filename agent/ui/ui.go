// Package ui serves the web console at /ui.
//
// The console is a plain client of the HTTP API, which it calls in process with the
// visitor's token. It holds no state and checks no permission of its own, so it sees
// exactly what that token may see, on any agent.
//
// Each page is declared once, in pages.go. One wrapper (visit.go) sets the headers,
// finds the session and reports errors for all of them.
package ui

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"

	"drover/agent/bodies"
)

// Config describes the agent whose console is served.
type Config struct {
	API     http.Handler
	Version string
	Label   string // names the cluster on every page; may be empty
	Logger  *slog.Logger
}

// Handler serves an agent's HTTP port: the console at / and below /ui, and the API elsewhere.
type Handler struct {
	config  Config
	mux     *http.ServeMux
	origins http.CrossOriginProtection
	rooms   bodies.Rooms[string]
}

// New returns the console of an agent.
func New(config Config) *Handler {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	h := &Handler{config: config, mux: http.NewServeMux()}
	for _, p := range pages() {
		h.mux.HandleFunc(p.pattern, func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, p) })
	}
	h.mux.HandleFunc("GET /ui/static/{file}", serveAsset)
	return h
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path := r.URL.Path; path != "/" && path != "/ui" && !strings.HasPrefix(path, "/ui/") {
		h.config.API.ServeHTTP(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin") // no-referrer would blank the Origin that the CSRF guard reads
	header.Set("Cache-Control", "no-store")
	h.mux.ServeHTTP(w, r)
}
