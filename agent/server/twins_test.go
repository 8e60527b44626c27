package server

import (
	"testing"

	"drover/internal/model"
	"drover/internal/state"
)

func TestALeaderDoesNotDecodeItsOwnJobs(t *testing.T) {
	s := startLeader(t, Config{})
	job := &model.Job{
		JobKey: model.JobKey{Namespace: model.DefaultNamespace, ID: "j"}, Type: model.Batch, Priority: 50, Pool: model.DefaultPool,
		Groups: []*model.Group{{Name: "g"}}, Periodic: &model.Periodic{},
	}
	index, err := s.Apply(t.Context(), 0, &state.RegisterJob{Job: job})
	must(t, err)
	if stored := s.State().Snapshot().Job(job.JobKey).Job; stored.Groups[0] != job.Groups[0] || stored.CreateIndex != index || job.CreateIndex != 0 {
		t.Errorf("%+v was stored as %+v", job, stored)
	}
	must(t, s.cluster.Raft().Shutdown().Error())
	if _, err = s.Apply(t.Context(), 0, &state.RegisterJob{Job: job}); err == nil {
		t.Error("a write was made without Raft")
	}
	s.stop()
	if s.done.Wait(); len(s.fsm.twins.of) > 0 {
		t.Errorf("%d twins are left", len(s.fsm.twins.of))
	}
}
