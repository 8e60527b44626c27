package state

import (
	"time"

	"drover/internal/model"
	"drover/internal/refusal"
)

// ErrNotPaused refuses to delete evaluations that the scheduler may be answering.
var ErrNotPaused = refusal.Conflict.Errorf("eval broker is enabled; eval broker must be paused to delete evals: " +
	"run `drover operator scheduler set-config -pause-eval-broker`")

// DeleteEvals forgets evaluations, and passes over those that are gone.
type DeleteEvals struct{ IDs []model.ID }

func (c *DeleteEvals) apply(db *db) error {
	if !db.SchedulerConfig().Paused {
		return ErrNotPaused
	}
	for _, id := range c.IDs {
		if e := db.Eval(id); e != nil {
			db.putEval(e, nil)
		}
	}
	return nil
}

// EvaluateNode asks for the jobs that concern a node to be scheduled again.
type EvaluateNode struct {
	Jobs []JobEval
}

// JobEval names the evaluation that a job is to get.
type JobEval struct {
	Job  model.JobKey
	Eval model.ID
}

func (c *EvaluateNode) apply(db *db) error {
	for _, asked := range c.Jobs {
		if record := db.Job(asked.Job); record != nil {
			db.evaluate(asked.Eval, record.Job, model.TriggerNode, 0)
		}
	}
	return nil
}

// Autopilot says when the leader promotes and removes servers, in place of its own configuration.
type Autopilot struct {
	CleanupDeadServers      bool
	LastContactThreshold    time.Duration
	MaxTrailingLogs         uint64
	MinQuorum               uint
	ServerStabilizationTime time.Duration

	ModifyIndex uint64
}

// AutopilotIndex returns where autopilot's settings were last set, or 1.
func (s *Snapshot) AutopilotIndex() uint64 {
	if s.Cluster.Autopilot == nil {
		return 1
	}
	return s.Cluster.Autopilot.ModifyIndex
}

// SetAutopilot replaces autopilot's settings.
type SetAutopilot struct {
	Act
	Config Autopilot
	// IfIndex refuses it with ErrConfigChanged, unless it is 0 or AutopilotIndex.
	IfIndex uint64
}

func (c *SetAutopilot) apply(db *db) error {
	if c.IfIndex != 0 && c.IfIndex != db.AutopilotIndex() {
		return ErrConfigChanged
	}
	c.Config.ModifyIndex = db.Index
	db.Cluster.Autopilot = &c.Config
	return nil
}
