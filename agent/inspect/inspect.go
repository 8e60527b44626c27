// Package inspect serves what an agent can tell of its own process: its log as it
// is written, its profiles and its host. It checks no rights, which its callers do.
package inspect

import (
	"net/http"
	"net/http/pprof"
	runtimepprof "runtime/pprof"

	"drover/internal/refusal"
	"drover/internal/wire/httperr"
)

// Agent describes the agent that is inspected.
type Agent struct {
	Name  string
	Logs  *Logs
	Debug bool // profiles are served
}

// Handler serves /v1/agent/monitor, /v1/agent/host, /v1/agent/pprof/ and /debug/pprof/.
func (a Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/agent/monitor", handler(a.Logs.monitor))
	mux.Handle("GET /v1/agent/host", handler(a.showHost))
	mux.Handle("GET /v1/agent/pprof/{profile}", handler(a.showProfile))
	mux.Handle("GET /debug/pprof/{profile}", handler(a.showProfile))
	return mux
}

// handler returns an error only before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		httperr.Write(w, err)
	}
}

// showProfile leaves out pprof's cmdline, since flags may hold secrets.
func (a Agent) showProfile(w http.ResponseWriter, r *http.Request) error {
	switch name := r.PathValue("profile"); {
	case !a.Debug:
		return refusal.NotFound.Errorf("profiles are off: set enable_debug in the agent's configuration")
	case name == "profile":
		pprof.Profile(w, r)
	case name == "trace":
		pprof.Trace(w, r)
	case runtimepprof.Lookup(name) != nil:
		// Nomad's client sends seconds with every profile, which would ask for a difference over time.
		if r.Pattern == "GET /v1/agent/pprof/{profile}" {
			query := r.URL.Query()
			query.Del("seconds")
			r.URL.RawQuery = query.Encode()
		}
		pprof.Handler(name).ServeHTTP(w, r)
	default:
		return refusal.NotFound.Errorf("profile not found")
	}
	return nil
}
