package nodeapi

import (
	"net/http"
	"time"

	"drover/client/gpu"
	"drover/client/hoststats"
	"drover/client/runner"
)

type hostUsage struct {
	hoststats.Stats
	DeviceStats []gpu.DeviceGroup
}

type allocUsage struct {
	ResourceUsage resourceUsage
	Tasks         map[string]taskUsage
	Timestamp     int64
}

type taskUsage struct {
	ResourceUsage resourceUsage
	Timestamp     int64
}

type resourceUsage struct {
	MemoryStats memoryStats
	CPUStats    cpuStats `json:"CpuStats"`
	DeviceStats []gpu.DeviceGroup
}

type memoryStats struct {
	RSS      uint64
	Measured []string
}

type cpuStats struct {
	UserMode, SystemMode, Percent float64
	TotalTicks                    float64 // MHz
	Measured                      []string
}

func (a *api) hostStats(w http.ResponseWriter, _ *http.Request) error {
	stats, err := a.sampler.Read()
	return respond(w, hostUsage{stats, a.gpus.Read().DeviceStats()}, err)
}

func (a *api) allocStats(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	only := r.FormValue("task")
	if only != "" {
		if _, _, err := alloc.Task(only); err != nil {
			return err
		}
	}
	tasks, err := alloc.Usage()
	out := allocUsage{Tasks: map[string]taskUsage{}, Timestamp: time.Now().UnixNano()}
	var sum runner.Usage
	for _, task := range tasks {
		if only == "" || only == task.Task {
			out.Tasks[task.Task] = taskUsage{a.describe(task), out.Timestamp}
			sum.RSS, sum.User, sum.System = sum.RSS+task.RSS, sum.User+task.User, sum.System+task.System
			sum.GPUs = append(sum.GPUs, task.GPUs...)
		}
	}
	out.ResourceUsage = a.describe(sum)
	return respond(w, out, err)
}

func (a *api) describe(usage runner.Usage) resourceUsage {
	percent := usage.User + usage.System
	return resourceUsage{
		memoryStats{usage.RSS, []string{"RSS"}},
		cpuStats{usage.User, usage.System, percent, percent / 100 * a.sampler.MHzPerCore, []string{"System Mode", "User Mode", "Percent"}},
		a.gpus.Read().Of(usage.GPUs).DeviceStats(),
	}
}
