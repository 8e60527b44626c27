package client

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"drover/client/gpu"
	"drover/internal/model"
)

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("drover_client_"+name, help, labels, nil)
}

var (
	connectedMetric   = metric("connected", "1 while the node has a session with the leader.")
	allocationsMetric = metric("allocations", "Allocations that the node knows of.", "status")
	capacityMetric    = metric("capacity", "What allocations may take in all.", "resource")
	allocatedMetric   = metric("allocated", "What unfinished allocations hold.", "resource")
	hostCPUMetric     = metric("host_cpu_used_mhz", "CPU in use on the host.")
	hostMemoryMetric  = metric("host_memory_bytes", "The host's memory.", "state")
	hostDiskMetric    = metric("host_disk_bytes", "The volume that holds the allocations.", "state")
	uptimeMetric      = metric("host_uptime_seconds", "Time since the host booted.")

	taskLabels       = []string{"namespace", "job", "task_group", "task", "alloc_id"}
	taskCPUMetric    = metric("task_cpu_percent", "CPU that a task uses, as a share of one core.", taskLabels...)
	taskMemoryMetric = metric("task_memory_rss_bytes", "Resident memory of a task's processes.", taskLabels...)
)

var (
	gpuHealthyMetric = metric("gpu_healthy", "1 while a GPU is offered, and 0 while it is withdrawn.", "gpu", "model")
	gpuMetrics       = newGPUGauges("gpu_", nil)
	taskGPUMetrics   = newGPUGauges("task_gpu_", taskLabels)
)

// gpuGauges has a gauge for each measure of a GPU's use.
type gpuGauges map[gpu.Measure]*prometheus.Desc

func newGPUGauges(prefix string, labels []string) gpuGauges {
	labels = slices.Concat(labels, []string{"gpu", "model"})
	return gpuGauges{
		gpu.Utilization: metric(prefix+"utilization_percent", "Share of the time that a GPU ran a kernel.", labels...),
		gpu.MemoryUsed:  metric(prefix+"memory_used_bytes", "A GPU's memory in use.", labels...),
		gpu.MemoryTotal: metric(prefix+"memory_total_bytes", "All of a GPU's memory.", labels...),
		gpu.Power:       metric(prefix+"power_watts", "Power that a GPU's card draws.", labels...),
		gpu.PowerLimit:  metric(prefix+"power_limit_watts", "Power that a GPU's card may draw.", labels...),
		gpu.Temperature: metric(prefix+"temperature_celsius", "Temperature of a GPU's card.", labels...),
	}
}

// and returns more, and then g's own.
func (g gpuGauges) and(more ...*prometheus.Desc) []*prometheus.Desc {
	return slices.AppendSeq(more, maps.Values(g))
}

func (g gpuGauges) set(set setGauge, readings gpu.Readings, labels ...string) {
	for _, r := range readings {
		for measure, value := range r.Values {
			set(g[measure], value, slices.Concat(labels, []string{r.ID, r.Model})...)
		}
	}
}

// gauges is a collector of values that are read when they are scraped.
type gauges struct {
	descs []*prometheus.Desc
	read  func(set setGauge) error
}

type setGauge func(desc *prometheus.Desc, value float64, labels ...string)

func (g gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range g.descs {
		out <- desc
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	err := g.read(func(desc *prometheus.Desc, value float64, labels ...string) {
		gauge, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		if err == nil { // or a job's name is not UTF-8, which must not fail the whole scrape
			out <- gauge
		}
	})
	if err != nil {
		out <- prometheus.NewInvalidMetric(g.descs[0], err)
	}
}

// NodeMetrics returns the collector of the node's own metrics.
func (c *Client) NodeMetrics() prometheus.Collector {
	return gauges{read: c.readNodeMetrics, descs: gpuMetrics.and(
		hostCPUMetric, hostMemoryMetric, hostDiskMetric, uptimeMetric, connectedMetric, allocationsMetric, capacityMetric, allocatedMetric,
		gpuHealthyMetric,
	)}
}

// AllocMetrics returns the collector of each running task's metrics. Their
// labels name tenants' namespaces and jobs.
func (c *Client) AllocMetrics() prometheus.Collector {
	return gauges{read: c.readAllocMetrics, descs: taskGPUMetrics.and(taskCPUMetric, taskMemoryMetric)}
}

func (c *Client) readNodeMetrics(set setGauge) error {
	set(connectedMetric, float64(model.OneIf(c.Connected())))

	counts := map[model.AllocStatus]float64{model.AllocPending: 0, model.AllocRunning: 0, model.AllocComplete: 0, model.AllocFailed: 0}
	var allocated model.Resources
	for _, alloc := range c.allocs.list() {
		view := alloc.View()
		if counts[view.Status]++; !view.Status.Terminal() {
			allocated = allocated.Plus(view.Claim.Resources)
		}
	}
	for status, count := range counts {
		set(allocationsMetric, count, status.String())
	}
	for desc, amount := range map[*prometheus.Desc]model.Resources{capacityMetric: c.self.facts().Capacity(), allocatedMetric: allocated} {
		set(desc, float64(amount.CPU), "cpu_mhz")
		set(desc, float64(amount.MemoryMB), "memory_mb")
		set(desc, float64(amount.DiskMB), "disk_mb")
		set(desc, float64(amount.GPUs), "gpus")
	}
	for _, offered := range c.self.facts().GPUs {
		set(gpuHealthyMetric, float64(model.OneIf(offered.Fault == "")), offered.ID, offered.Model)
	}
	gpuMetrics.set(set, c.gpus.Read())

	host, err := c.sampler.Read()
	if err != nil {
		return err
	}
	set(hostCPUMetric, host.CPUTicksConsumed)
	set(hostMemoryMetric, float64(host.Memory.Used), "used")
	set(hostMemoryMetric, float64(host.Memory.Available), "available")
	set(hostDiskMetric, float64(host.AllocDirStats.Used), "used")
	set(hostDiskMetric, float64(host.AllocDirStats.Available), "available")
	set(uptimeMetric, float64(host.Uptime))
	return nil
}

func (c *Client) readAllocMetrics(set setGauge) error {
	gpus := c.gpus.Read()
	for _, alloc := range c.allocs.list() {
		tasks, err := alloc.Usage()
		if err != nil {
			return err
		}
		view := alloc.View()
		for _, task := range tasks {
			labels := []string{view.Namespace, view.Job.ID, view.Job.Groups[0].Name, task.Task, alloc.ID().String()}
			set(taskCPUMetric, task.User+task.System, labels...)
			set(taskMemoryMetric, float64(task.RSS), labels...)
			taskGPUMetrics.set(set, gpus.Of(task.GPUs), labels...)
		}
	}
	return nil
}
