package httpapi

import (
	"cmp"
	"net/http"
	"net/http/pprof"
	runtimepprof "runtime/pprof"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"drover/internal/refusal"
)

// meters counts requests by their route's pattern, which holds no tenant's names.
type meters struct {
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
}

func newMeters(registerer prometheus.Registerer) *meters {
	with := promauto.With(registerer)
	return &meters{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "drover_http_requests_total", Help: "HTTP requests answered.",
		}, []string{"route", "code"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "drover_http_request_duration_seconds", Help: "Time taken to answer an HTTP request, blocking included.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"route"}),
	}
}

func (m *meters) record(c *call) {
	pattern := "unknown"
	if c.route != nil {
		pattern = c.route.pattern
	}
	m.requests.WithLabelValues(pattern, strconv.Itoa(cmp.Or(c.w.status, http.StatusOK))).Inc()
	m.seconds.WithLabelValues(pattern).Observe(time.Since(c.began).Seconds())
}

func showMetrics(c *call) error {
	if c.config.Metrics == nil {
		return refusal.NotFound.Errorf("metrics are turned off in this agent's telemetry block")
	}
	if format := c.params.Get("format"); format != "" && format != "prometheus" {
		c.params.refuse("format", "prometheus")
		return c.params.err
	}
	promhttp.HandlerFor(c.config.Metrics, promhttp.HandlerOpts{}).ServeHTTP(c.w, c.r)
	return nil
}

// showProfile leaves out pprof's cmdline, since flags may hold secrets.
func showProfile(c *call) error {
	switch {
	case !c.config.Debug:
		return refusal.NotFound.Errorf("profiles are off: set enable_debug in the agent's configuration")
	case c.name == "profile":
		pprof.Profile(c.w, c.r)
	case c.name == "trace":
		pprof.Trace(c.w, c.r)
	case runtimepprof.Lookup(c.name) != nil:
		pprof.Handler(c.name).ServeHTTP(c.w, c.r)
	default:
		return notFound("profile")
	}
	return nil
}
