package server

import (
	"errors"
	"testing"

	"drover/internal/model"
	"drover/internal/state"
)

func registration() *state.RegisterJob {
	return &state.RegisterJob{Job: &model.Job{
		JobKey: model.JobKey{Namespace: model.DefaultNamespace, ID: "j"}, Type: model.Batch, Priority: 50, Pool: model.DefaultPool,
		Groups: []*model.Group{{Name: "g"}}, Periodic: &model.Periodic{},
	}}
}

func TestALeaderDoesNotDecodeItsOwnJobs(t *testing.T) {
	s, command := startLeader(t, Config{}), registration()
	index, err := s.Apply(t.Context(), 0, command)
	must(t, err)
	job := command.Job
	if stored := s.State().Snapshot().Job(job.JobKey).Job; stored.Groups[0] != job.Groups[0] || stored.CreateIndex != index || job.CreateIndex != 0 {
		t.Errorf("%+v was stored as %+v", job, stored)
	}
}

func TestAWriteThatRaftRefusesLeavesNoTwin(t *testing.T) {
	s := startServer(t, Config{}, 0)
	commits := newCommitter(s.cluster.Raft(), s.fsm, s.metrics.commitSeconds)
	go commits.run()
	defer commits.close()
	if _, err := commits.apply(t.Context(), 0, registration()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("a server with no peers answered %v", err)
	}
	if left := len(s.fsm.twins.of); left > 0 {
		t.Errorf("%d twins are left", left)
	}
}
