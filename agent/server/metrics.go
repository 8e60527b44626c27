package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"drover/internal/model"
	"drover/namespace"
	"drover/scheduler"
)

type metrics struct {
	commitSeconds prometheus.Histogram
	plans         *prometheus.CounterVec
}

func newMetrics() metrics {
	return metrics{
		commitSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "drover_commit_seconds", Help: "Time from a write's submission until it is durable and applied.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14),
		}),
		plans: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "drover_scheduler_plans_total", Help: "Plans that were applied, or refused as stale.",
		}, []string{"outcome"}),
	}
}

var (
	leaderDesc   = prometheus.NewDesc("drover_leader", "1 if this server is the leader.", nil, nil)
	indexDesc    = prometheus.NewDesc("drover_state_index", "The Raft index of this server's state.", nil, nil)
	objectsDesc  = prometheus.NewDesc("drover_state_objects", "Objects in this server's state.", []string{"kind"}, nil)
	nodesDesc    = prometheus.NewDesc("drover_nodes", "Nodes by status.", []string{"status"}, nil)
	sessionsDesc = prometheus.NewDesc("drover_node_sessions", "Nodes connected to the leader.", nil, nil)
	backlogDesc  = prometheus.NewDesc("drover_scheduler_waiting_jobs", "Jobs that wait for a worker, or for room.", []string{"for"}, nil)
)

// tenantMetrics are reported for each subtree that is at the top or has a scheduler block.
var tenantMetrics = []struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*scheduler.Tenant) float64
}{
	{tenantDesc("dedicated_workers", "Workers that serve only this subtree."), prometheus.GaugeValue, func(t *scheduler.Tenant) float64 { return float64(t.Dedicated) }},
	{tenantDesc("busy_workers", "Workers on the subtree's jobs."), prometheus.GaugeValue, func(t *scheduler.Tenant) float64 { return float64(t.Busy) }},
	{tenantDesc("queued_jobs", "Jobs that wait for a worker."), prometheus.GaugeValue, func(t *scheduler.Tenant) float64 { return float64(t.Queued) }},
	{tenantDesc("blocked_jobs", "Jobs that wait for room or quota."), prometheus.GaugeValue, func(t *scheduler.Tenant) float64 { return float64(t.Blocked) }},
	{tenantDesc("passes_total", "Passes over the subtree's jobs."), prometheus.CounterValue, func(t *scheduler.Tenant) float64 { return float64(t.Passes) }},
	{tenantDesc("wait_seconds_total", "Time for which those passes waited for a worker."), prometheus.CounterValue, func(t *scheduler.Tenant) float64 { return t.Waited.Seconds() }},
	{tenantDesc("worker_seconds_total", "Time that those passes took."), prometheus.CounterValue, func(t *scheduler.Tenant) float64 { return t.Worked.Seconds() }},
}

func tenantDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("drover_scheduler_tenant_"+name, help, []string{"namespace"}, nil)
}

// Describe and Collect make the server a prometheus.Collector.
func (s *Server) Describe(ch chan<- *prometheus.Desc) {
	s.metrics.commitSeconds.Describe(ch)
	s.metrics.plans.Describe(ch)
	for _, desc := range []*prometheus.Desc{leaderDesc, indexDesc, objectsDesc, nodesDesc, sessionsDesc, backlogDesc} {
		ch <- desc
	}
	for _, m := range tenantMetrics {
		ch <- m.desc
	}
	for _, desc := range usageDescs {
		ch <- desc
	}
}

// Collect reports the server's metrics.
func (s *Server) Collect(ch chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	s.metrics.commitSeconds.Collect(ch)
	s.metrics.plans.Collect(ch)

	snap := s.State().Snapshot()
	gauge(indexDesc, int(snap.Index))
	for kind, count := range snap.Counts() {
		gauge(objectsDesc, count, kind)
	}
	nodes := map[model.NodeStatus]int{model.NodeReady: 0, model.NodeDisconnected: 0, model.NodeDown: 0}
	for node := range snap.Nodes(model.ID{}) {
		nodes[node.Status]++
	}
	for status, count := range nodes {
		gauge(nodesDesc, count, string(status))
	}

	t, _ := s.currentTerm()
	if t == nil {
		gauge(leaderDesc, 0)
		return
	}
	queued, blocked := t.scheduler.Backlog()
	gauge(leaderDesc, 1)
	collectUsage(snap, ch)
	gauge(sessionsDesc, t.nodes.connected())
	gauge(backlogDesc, queued, "worker")
	gauge(backlogDesc, blocked, "room")
	for id, tenant := range t.scheduler.Tenants() {
		if ns := snap.Namespace(id); ns != nil && (len(ns.Path) == 1 || ns.Limits.Sharing.Scheduler != namespace.Scheduler{}) {
			for _, m := range tenantMetrics {
				ch <- prometheus.MustNewConstMetric(m.desc, m.kind, m.value(tenant), ns.Name)
			}
		}
	}
}
