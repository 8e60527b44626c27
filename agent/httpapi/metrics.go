package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"drover/acl"
	"drover/agent/server"
	"drover/internal/model"
	"drover/internal/refusal"
)

// meters counts requests by their route's pattern, which holds no tenant's names.
type meters struct {
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	known    sync.Map // from outcome to *series, since finding a series by its labels costs more than counting
}

type outcome struct {
	route  *route
	status int
}

type series struct {
	requests prometheus.Counter
	seconds  prometheus.Observer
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
	key := outcome{c.route, cmp.Or(c.w.status, http.StatusOK)}
	found, ok := m.known.Load(key)
	if !ok {
		pattern := "unknown"
		if c.route != nil {
			pattern = c.route.pattern
		}
		found = &series{m.requests.WithLabelValues(pattern, strconv.Itoa(key.status)), m.seconds.WithLabelValues(pattern)}
		m.known.Store(key, found)
	}
	s := found.(*series)
	s.requests.Inc()
	s.seconds.Observe(time.Since(c.began).Seconds())
}

// allocLabel marks a metric that carries a tenant's names. It is judged by that
// allocation's namespace, since the name that a node has for one may be out of date.
const allocLabel = "alloc_id"

// metricsAccess is which of an agent's metrics a caller may read.
type metricsAccess struct {
	Agent       bool            // those that name no tenant
	Allocations map[string]bool // of the agent's node
	// holds judges a server's metrics of a namespace. It is nil on an agent that is only a client.
	holds func(namespace string, p acl.Permission) bool
}

// showMetricsAccess answers an agent that is only a client.
func showMetricsAccess(c *call) (*metricsAccess, error) {
	node, _ := model.ParseID(c.params.Get("node_id")) // a client that has not joined has no allocations
	return c.metricsAccessOn(node), nil
}

func (c *call) metricsAccessOn(node model.ID) *metricsAccess {
	access := &metricsAccess{Agent: c.caller.Can(acl.ReadAgent), Allocations: map[string]bool{}}
	if c.config.ACL && c.caller.Anonymous() {
		return access
	}
	access.holds = func(name string, p acl.Permission) bool {
		ns := c.state.NamespaceNamed(name)
		return ns != nil && c.caller.CanIn(ns.ID, p)
	}
	for a := range c.state.NodeAllocs(node) {
		if c.caller.CanIn(a.Job.Namespace, acl.ReadJob) {
			access.Allocations[a.ID.String()] = true
		}
	}
	return access
}

func (a *metricsAccess) hides(family string, m *dto.Metric) bool {
	var namespace string
	for _, label := range m.GetLabel() {
		switch label.GetName() {
		case allocLabel:
			return !a.Allocations[label.GetValue()]
		case "namespace":
			namespace = label.GetValue()
		}
	}
	if namespace == "" {
		return !a.Agent
	}
	holds := func(p acl.Permission) bool { return a.holds != nil && a.holds(namespace, p) }
	return !holds(acl.ReadUsage) && (strings.HasPrefix(family, server.UsageMetricPrefix) || !holds(acl.ReadJob))
}

func (a *metricsAccess) of(all prometheus.Gatherer) prometheus.GathererFunc {
	return func() ([]*dto.MetricFamily, error) {
		families, err := all.Gather()
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
			family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool { return a.hides(family.GetName(), m) })
			return len(family.Metric) == 0
		}), err
	}
}

func showMetrics(c *call) error {
	access := new(metricsAccess)
	if c.config.Server != nil {
		access = c.metricsAccessOn(c.localNode())
	} else if err := c.ask(c.ctx, serversHost, "/v1/metrics/access?node_id="+c.localNode().String(), access); err != nil {
		return err
	}
	if c.config.Metrics == nil {
		return refusal.NotFound.Errorf("metrics are turned off in this agent's telemetry block")
	}
	visible := access.of(c.config.Metrics)
	switch format := c.params.Get("format"); {
	case format == "prometheus", format == "" && strings.Contains(c.r.Header.Get("Accept"), "text/plain"): // as a scraper's does
		promhttp.HandlerFor(visible, promhttp.HandlerOpts{}).ServeHTTP(c.w, c.r)
		return nil
	case format != "" && format != "json":
		c.params.refuse("format", "json or prometheus")
		return c.params.err
	}
	families, err := visible.Gather()
	if err != nil {
		return err
	}
	return c.reply(metricsSummary(families, time.Now()))
}
