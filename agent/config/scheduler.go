package config

import (
	"drover/internal/model"
	"drover/internal/state"
	"drover/nodepool"
)

// SchedulerDefaults is what a cluster starts with. What it leaves out keeps its usual default.
type SchedulerDefaults struct {
	Algorithm     string `hcl:"scheduler_algorithm"`
	Oversubscribe *bool  `hcl:"memory_oversubscription_enabled"`
	RejectJobs    bool   `hcl:"reject_job_registration"`
	Paused        bool   `hcl:"pause_eval_broker"`
	Preemption    struct {
		Service  *bool `hcl:"service_scheduler_enabled"`
		Batch    *bool `hcl:"batch_scheduler_enabled"`
		System   *bool `hcl:"system_scheduler_enabled"`
		Sysbatch *bool `hcl:"sysbatch_scheduler_enabled"`
	} `hcl:"preemption_config"`
}

// Stored returns the configuration as the state holds it, or nil if d is.
func (d *SchedulerDefaults) Stored() *state.SchedulerConfig {
	if d == nil {
		return nil
	}
	scheduling := nodepool.Scheduling{Algorithm: nodepool.Algorithm(d.Algorithm), Oversubscribe: d.Oversubscribe, Preemption: map[model.JobType]bool{}}
	p := d.Preemption
	for kind, on := range map[model.JobType]*bool{model.Service: p.Service, model.Batch: p.Batch, model.System: p.System, model.Sysbatch: p.Sysbatch} {
		if on != nil {
			scheduling.Preemption[kind] = *on
		}
	}
	return &state.SchedulerConfig{Scheduling: scheduling, RejectJobs: d.RejectJobs, Paused: d.Paused}
}
