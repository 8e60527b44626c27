package server

import (
	"errors"

	"drover/agent/server/consensus"
	"drover/internal/state"
)

// Workers returns how many scheduling workers the server runs when it leads.
func (s *Server) Workers() int { return s.config.Workers }

// seedScheduler stores the configured defaults in a cluster whose scheduler was never configured.
func (t *term) seedScheduler() error {
	if t.config.Scheduler == nil || t.State().Snapshot().Cluster.Scheduler != nil {
		return nil
	}
	_, err := t.commits.apply(t.ctx, 0, &state.SetSchedulerConfig{Config: *t.config.Scheduler, IfIndex: 1})
	if errors.Is(err, state.ErrConfigChanged) {
		return nil
	}
	return err
}

func (s *Server) storedAutopilot() *consensus.Autopilot {
	a := s.State().Snapshot().Cluster.Autopilot
	if a == nil {
		return nil
	}
	return &consensus.Autopilot{
		CleanupDeadServers: &a.CleanupDeadServers, LastContactThreshold: a.LastContactThreshold, MaxTrailingLogs: a.MaxTrailingLogs,
		MinQuorum: a.MinQuorum, ServerStabilizationTime: a.ServerStabilizationTime,
	}
}
